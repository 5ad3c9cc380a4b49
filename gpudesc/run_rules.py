"""The rules of `gpudesc.run`. They stand outside that package, so that listing them needs no NumPy."""

from gpudesc.findings import rule

UNMODELLED = rule("run.unmodelled", "gpudesc", "A run meets only instructions and modifiers that it can execute")
LIMIT = rule("run.limit", "gpudesc", "A cluster ends within the limit on steps")
TRAP = rule("run.trap", "9.7.22", "No thread traps or fails an assertion")
HANG = rule("run.hang", "9.7.15", "Whatever a warp waits for happens in the end")
ADDRESS = rule("run.address", "6.4.1", "An access is aligned, and lies in an array, a variable or an allocation")
ALIGNED = rule("run.aligned", "9.7.15.1", "All threads of a warp run an .aligned instruction together")
ARRIVAL = rule("run.arrival", "9.7.15.16", "An mbarrier is initialised, and gets no more arrivals than it awaits")
METADATA = rule("run.metadata", "9.7.17.6.1", "The metadata of a sparse MMA picks distinct elements of each group")
