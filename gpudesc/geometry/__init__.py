"""Which bytes of shared memory an MMA operand occupies. Instructions, layouts and tiles all build on this."""
