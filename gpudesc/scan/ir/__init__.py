"""What every front end lifts a kernel to: values, control flow, and the instructions of interest."""
