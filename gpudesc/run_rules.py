"""The rules of `gpudesc.run`. They stand outside that package, so that listing them needs no NumPy."""

from gpudesc.findings import rule

UNMODELLED = rule("run.unmodelled", "gpudesc", "A run meets only instructions and modifiers that it can execute")
LIMIT = rule("run.limit", "gpudesc", "A cluster ends within the limit on steps")
INCONCLUSIVE = rule("run.inconclusive", "gpudesc", "A run ends, and a guessed launch reaches an MMA or a copy")
TRAP = rule("run.trap", "9.7.22", "No thread traps or fails an assertion")
HANG = rule("run.hang", "9.7.15", "Whatever a warp waits for happens in the end")
ADDRESS = rule("run.address", "6.4.1", "An access is aligned, and lies in an array, a variable or an allocation")
ALIGNED = rule("run.aligned", "9.7.15.1", "All threads of a warp run an .aligned instruction together")
ARRIVAL = rule("run.arrival", "9.7.15.1, 9.7.15.16", "A barrier exists, and gets no more arrivals than it awaits")
METADATA = rule("run.metadata", "9.7.17.6.1", "The metadata of a sparse MMA picks distinct elements of each group")

RACE = rule(
    "run.race", "8.7", "A barrier or a wait orders any two accesses to shared or tensor memory of which one writes"
)
FENCE = rule("run.fence", "9.7.15.4", "A proxy fence lies between a thread's write and an MMA's or a bulk copy's read")
MBARRIER = rule("run.mbarrier", "9.7.15.16", "An mbarrier is used only after its init, and nothing overwrites it")
IN_FLIGHT = rule(
    "run.in-flight",
    "9.7.17.7, 9.7.10.28",
    "Registers and shared memory are left alone until the work that uses them is done",
)

LAYOUT = rule(
    "run.layout", "9.7.17.5, 9.7.18.3", "What an MMA or a TMA store reads is a strided slice of what was written"
)
K_ORDER = rule("run.k-order", "gpudesc", "A and B agree along K")
UNWRITTEN = rule("run.unwritten", "gpudesc", "Bytes, columns and registers are written before they are read")
UNREAD = rule("run.unread", "gpudesc", "The MMAs read all that is brought for them")
ACCUMULATOR = rule("run.accumulator", "gpudesc", "An MMA's result is read before another MMA overwrites it")

REFUSED = rule("exec.refused", "CUDA Runtime API", "A program makes no call that the CUDA runtime would refuse")
FAILED = rule("exec.failed", "gpudesc", "A program exits with status 0")
UNCOVERED = rule("exec.uncovered", "gpudesc", "A program calls only the CUDA functions that are covered")
