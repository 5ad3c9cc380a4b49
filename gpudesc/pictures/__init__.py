"""The canvas, and the pictures that are drawn from bits and geometry alone, so that public classes can offer them."""
