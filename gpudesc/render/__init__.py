"""Results as text, HTML, SVG and SARIF. Other layers call here only to show themselves in a notebook."""
