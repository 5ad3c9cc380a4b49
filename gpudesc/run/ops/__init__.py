"""What each instruction does, in files by subject. `building.build` turns a statement into its step."""
