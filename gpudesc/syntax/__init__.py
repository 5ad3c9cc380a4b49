"""Decodes text, and parses the syntax of PTX, LLVM IR and MLIR. It knows no rules of the GPU."""
