"""One front end for each language, which lifts a text to the functions of `scan.ir`."""
