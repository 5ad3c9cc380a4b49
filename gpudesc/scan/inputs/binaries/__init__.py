"""From cubins, fatbins, objects, archives and libraries to the PTX and SASS listings that the front ends read."""
