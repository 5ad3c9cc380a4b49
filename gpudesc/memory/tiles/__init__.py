"""What lies behind `Tile`: where its elements lie, which tiles are legal, and which descriptors are its slices."""
