"""The front end for SASS, the machine code that nvdisasm, cuobjdump and cuda-gdb print."""
