"""The rules between instructions: whether a kernel's copies, MMAs, mbarriers and allocations agree.

`recorder` collects each instruction's uses of memory, with affine forms for addresses. `kernel` builds a model from
them and applies the rules. The model has no order of events, so where it must guess, a rule gives up. Each such case
has a kernel in tests/boundaries/tables/exceptions.py or stages.py.
"""
