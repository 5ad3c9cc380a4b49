"""The rules of `scan`: `checks` for one instruction at a time, and `agreement` for those between instructions."""
