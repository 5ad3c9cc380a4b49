"""Readers and writers of PTX, LLVM IR and MLIR. They follow the tables, and name no family."""
