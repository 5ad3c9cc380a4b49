"""What lies behind the tensor-map classes: their arguments, limits, rules and bytes, and the judge of their uses."""
