"""The known-bits analysis: for each node, a few possible values, in each of which some bits are known."""
