"""What lies behind the tensor-map classes: their arguments, limits, rules and bytes."""
