"""Pictures of where bytes lie. They are drawn from geometry alone, so the public classes can offer them."""

PALETTE = ("#a6cee3", "#b2df8a", "#fdbf6f", "#cab2d6", "#ffed6f", "#8dd3c7", "#fccde5", "#d9b38c")
