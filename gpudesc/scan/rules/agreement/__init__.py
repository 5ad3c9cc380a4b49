"""The rules by which a kernel's instructions must agree with each other."""
