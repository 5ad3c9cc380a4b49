"""The front end for LLVM IR."""
