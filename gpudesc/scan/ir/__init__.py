"""The intermediate representation to which every front end lifts a kernel.

It is an SSA graph of integer values (`nodes.py`), a control-flow graph (`cfg.py`), and the sites, which are the
instructions that the rules check. Lifting is lazy: a node stays text until an analysis reaches it.
"""
