"""Timing and memory. Rivals take turns, and each keeps its best time, so that noise hits both alike."""

import subprocess
import sys
import timeit
from pathlib import Path

GPUDESC = Path(sys.executable).with_name("gpudesc")


def best_times(*functions, number=1, rounds=7, scope=None):
    timers = [timeit.Timer(function, globals=scope) for function in functions]
    times = [[timer.timeit(number) / number for timer in timers] for _ in range(rounds)]
    return [min(column) for column in zip(*times, strict=True)]


def typical_pair(ours, theirs, scope, number=300, rounds=41):
    """The times of the round with the median ratio. The worst of many ratios of best times would be mostly noise."""
    timers = [timeit.Timer(statement, globals=scope) for statement in (ours, theirs)]
    pairs = [[timer.timeit(number) / number for timer in timers] for _ in range(rounds)]
    return sorted(pairs, key=lambda pair: pair[0] / pair[1])[rounds // 2]


def process(*command, stdin=None):
    return lambda: subprocess.run(command, stdin=stdin, stdout=subprocess.DEVNULL, check=True)


def peak_bytes(*command, stdin=None):
    """Measured from a small parent, since a child's peak starts at its parent's size."""
    script = (
        "import resource, subprocess, sys; subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL);"
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    found = subprocess.check_output([sys.executable, "-S", "-c", script, *command], stdin=stdin)
    return int(found) * (1 if sys.platform == "darwin" else 1024)


def duration(seconds):
    scale, unit = next((s, u) for s, u in ((1, "s"), (1e3, "ms"), (1e6, "us"), (1e9, "ns")) if seconds * s >= 1)
    return f"{seconds * scale:.3g} {unit}"


def slower(what, ours, baseline, theirs):
    return what, duration(ours), f"{baseline}: {duration(theirs)}", f"{ours / theirs:.2f}x the time"


def faster(what, ours, baseline, theirs):
    if ours > theirs:
        return slower(what, ours, baseline, theirs)
    return what, duration(ours), f"{baseline}: {duration(theirs)}", f"{theirs / ours:.1f}x faster"


def larger(what, ours, baseline, theirs):
    return what, f"{ours / 1e6:.1f} MB", f"{baseline}: {theirs / 1e6:.1f} MB", f"{ours / theirs:.2f}x the memory"
