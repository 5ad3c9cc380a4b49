"""The front end for SASS, the machine code that nvdisasm, cuobjdump and cuda-gdb print.

`module.py` is the entry point. `listing.py`, `instructions.py`, `blocks.py` and `writes.py` read the text.
`registers.py` lifts it to SSA, through `operations.py`. `sites.py` finds the instructions to check, and has `mmas.py`,
`copies.py`, `tmem.py` or `allocations.py` spell each as the PTX that it came from.
"""
