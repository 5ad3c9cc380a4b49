"""Where MMA operands lie in shared and tensor memory. Instructions, layouts, tiles and `scan` all build on this."""
