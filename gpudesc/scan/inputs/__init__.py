"""From paths to texts: folders, archives and binaries, and the processes that scan them."""
