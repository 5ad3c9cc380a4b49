"""Mutates the rule modules, and measures how many of the mutants that change a verdict the boundary tables kill."""

import argparse
import collections
import gc
import itertools
import random
import sys
import tempfile
from pathlib import Path

import gpudesc
from tests.boundaries.table import TABLE_MODULES, tables_in
from tests.mutation.baseline import called_on_import, record
from tests.mutation.mutants import mutants_of
from tests.mutation.trial import Trials, forked

# Files or folders, from the repository's root.
RULE_MODULES = [
    "gpudesc/targets.py",
    "gpudesc/swizzles.py",
    "gpudesc/descriptors/matrix.py",
    "gpudesc/descriptors/instruction.py",
    "gpudesc/descriptors/instruction_tables.py",
    "gpudesc/descriptors/column_mask.py",
    "gpudesc/descriptors/tmem.py",
    "gpudesc/intrinsics/mma.py",
    "gpudesc/intrinsics/model/mma_operands.py",
    "gpudesc/intrinsics/bulk.py",
    "gpudesc/intrinsics/tensor.py",
    "gpudesc/intrinsics/wgmma.py",
    "gpudesc/intrinsics/tmem_copy.py",
    "gpudesc/intrinsics/tmem_access.py",
    "gpudesc/intrinsics/tmem_allocation.py",
    "gpudesc/intrinsics/model/tmem_operands.py",
    "gpudesc/intrinsics/mbarrier.py",
    "gpudesc/intrinsics/fences.py",
    "gpudesc/intrinsics/tensor_map_ops.py",
    "gpudesc/intrinsics/bulk_reduce.py",
    "gpudesc/intrinsics/model/overrides.py",
    "gpudesc/intrinsics/model/judge.py",
    "gpudesc/geometry",
    "gpudesc/memory/storage.py",
    "gpudesc/memory/layout.py",
    "gpudesc/memory/tiles/rules.py",
    "gpudesc/memory/tiles/slice_rules.py",
    "gpudesc/memory/maps/limits.py",
    "gpudesc/memory/maps/rules.py",
    "gpudesc/memory/maps/uses.py",
    "gpudesc/scan/rules/checks/kernel.py",
    "gpudesc/scan/rules/agreement",
]
GOAL = 0.95


def every_mutant(paths):
    files = [file for path in paths for file in ([path] if path.is_file() else sorted(path.rglob("*.py")))]
    return [mutant for file in files for mutant in mutants_of(file)]


def try_on_rows(trials, mutants):
    """How many mutants a row kills, and those that pass every row. The rest do not import."""
    killed, survivors = 0, []
    # Mutants of one module die alike, so the rows and tables that killed others go first.
    killers = collections.defaultdict(list)
    for mutant in mutants:
        reached = trials.tables_reached(mutant)
        likely = [(table, row) for table, row in dict.fromkeys(reversed(killers[mutant.path])) if table in reached]
        kills = collections.Counter(table for table, _ in killers[mutant.path])
        every_row = trials.inputs("rows", sorted(reached, key=kills.__getitem__, reverse=True))
        found = trials.differences([mutant], "rows", itertools.chain(likely, every_row), most=1)
        if found:
            killed += 1
            killers[mutant.path] += found
        elif found is not None:
            survivors.append(mutant)
    return killed, survivors


def batches(mutants):
    """As few groups as a greedy choice gives, in none of which two mutants touch one line."""
    groups = []
    for mutant in mutants:
        free = [group for group in groups if not any(map(mutant.overlaps, group))]
        if free:
            free[0].append(mutant)
        else:
            groups.append([mutant])
    return groups


def try_on_sweep(trials, survivors):
    """Each survivor that changes a verdict, with one input that shows it and the new verdict.

    A sweep is slow, so many survivors run through it together. Then each runs alone on the inputs that differed.
    """
    for batch in batches(survivors):
        tables = sorted({table for mutant in batch for table in trials.tables_reached(mutant)})
        suspects = trials.differences(batch, "sweep", trials.inputs("sweep", tables))
        if suspects is None:
            suspects = list(trials.inputs("sweep", tables))
        for mutant in batch:
            reached = trials.tables_reached(mutant)
            inputs = [(table, index) for table, index in suspects if table in reached]
            for (table, index), verdict in trials.differences([mutant], "sweep", inputs, most=1).items():
                yield mutant, trials.baselines[table], index, verdict


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.mutation", description=__doc__)
    parser.add_argument("paths", nargs="*", type=Path, default=[*map(Path, RULE_MODULES)], help="default: the rules")
    parser.add_argument("--sample", type=int, default=600, metavar="N", help="try at most N mutants; default 600")
    parser.add_argument("--seed", type=int, default=0, help="which sample; default 0")
    parser.add_argument("--sweep", type=int, default=8, metavar="N", help="inputs drawn for each row; default 8")
    parser.add_argument("--unchanged", action="store_true", help="also list the survivors that change no verdict")
    options = parser.parse_args()

    # The package loads its parts on first use, and every fork must find them all.
    gpudesc.rules()
    places = [(module, index) for module in TABLE_MODULES for index in range(len(tables_in(module)))]
    baselines = [forked(record, module, index, options.sweep) for module, index in places]
    trials = Trials(baselines, forked(called_on_import))
    mutants = every_mutant(options.paths)
    chosen = random.Random(options.seed).sample(range(len(mutants)), min(options.sample, len(mutants)))
    rows, swept = sum(len(table.rows) for table in baselines), sum(len(table.sweep) for table in baselines)
    print(f"{len(chosen)} of {len(mutants)} mutants, {rows} rows, {swept} inputs in the sweep", flush=True)
    # A collection in a fork would copy every page of all this.
    gc.freeze()

    # An edit that changes nothing must survive, or the figure would count failures of this harness.
    sample = mutants[chosen[0]]
    assert try_on_rows(trials, [sample._replace(new=sample.old)])[1], "the rows fail without any mutation"
    killed, survivors = try_on_rows(trials, [mutants[index] for index in sorted(chosen)])
    print(f"{killed} killed, {len(survivors)} survive, {len(chosen) - killed - len(survivors)} do not import")
    missed = []
    for mutant, table, index, verdict in try_on_sweep(trials, survivors):
        missed.append(mutant)
        arguments, real = table.sweep[index]
        print(f"{mutant}\n    {table.name} {arguments}: {sorted(real)} becomes {sorted(verdict)}", flush=True)
    if options.unchanged:
        print(*(f"no change: {mutant}" for mutant in survivors if mutant not in missed), sep="\n")

    share = killed / (killed + len(missed))
    print(f"{len(missed)} survivors change a verdict, and {len(survivors) - len(missed)} change none")
    print(f"killed {killed} of the {killed + len(missed)} mutants that change a verdict: {share:.1%}")
    return 0 if share >= GOAL else 1


# Every fork imports modules anew, which is far quicker from bytecode.
with tempfile.TemporaryDirectory() as sys.pycache_prefix:
    sys.dont_write_bytecode = False
    sys.exit(main())
