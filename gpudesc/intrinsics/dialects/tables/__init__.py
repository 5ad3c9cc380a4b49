"""The records in which a family says how PTX, LLVM IR and MLIR spell it. Each drives a reader and a writer."""
