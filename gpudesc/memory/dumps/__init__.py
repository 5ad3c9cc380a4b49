"""Reads the tensor maps that programs print: a library's failure dump, or a map's 128 bytes."""
