"""Text, HTML and SVG. Models never print; they call here only to show themselves in a notebook."""
