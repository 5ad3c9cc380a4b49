"""The front ends, which lift PTX, LLVM IR and SASS to the IR. `languages.py` picks one for each part of a text."""
