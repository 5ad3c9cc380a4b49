"""What an instruction is, in any language and whether legal or not, and the one judge of it."""
