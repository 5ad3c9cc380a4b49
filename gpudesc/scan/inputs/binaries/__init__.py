"""From cubins, fatbins, objects, archives and libraries to the PTX and SASS listings that the front ends read.

An image is one cubin or one PTX module. `contents.py` walks down through archives, `images.py` finds the images in each
file, and `scanning.py` scans one of them.
"""
