"""From a pasted value to its readings and differences."""
