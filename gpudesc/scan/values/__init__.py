"""The analyses that work out an operand's values: known bits, affine forms and witness paths."""
