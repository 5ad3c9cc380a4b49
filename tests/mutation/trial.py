"""Runs inputs under mutants, each time in a forked process."""

import ast
import functools
import importlib.machinery
import itertools
import multiprocessing
import signal
import sys

from tests.boundaries.table import tables_in

# A mutant that takes more processor time on one input has hung. By the clock, a busy machine would kill them all.
SECONDS = 10


def forked(function, *arguments):
    receiver, sender = multiprocessing.Pipe(duplex=False)
    process = multiprocessing.get_context("fork").Process(target=lambda: sender.send(function(*arguments)))
    process.start()
    sender.close()
    result = receiver.recv()
    process.join()
    return result


def load(mutants):
    """Import the mutated modules in place of the real ones."""
    for mutant in mutants:
        mutant.apply()
    trees = {".".join(mutant.path.with_suffix("").parts).removesuffix(".__init__"): mutant.tree for mutant in mutants}
    real_code = importlib.machinery.SourceFileLoader.get_code

    def get_code(loader, name):
        return compile(trees[name], loader.path, "exec") if name in trees else real_code(loader, name)

    importlib.machinery.SourceFileLoader.get_code = get_code
    # sys.modules is in the order in which imports ended, so the modules before the first mutated one may stay.
    loaded = [name for name in sys.modules if name.startswith(("gpudesc", "tests.boundaries.tables."))]
    stale = list(itertools.dropwhile(lambda name: name not in trees, loaded))
    for name in stale:
        package, _, attribute = name.rpartition(".")
        if package and package not in stale:
            delattr(sys.modules[package], attribute)
        del sys.modules[name]
    forget_lazy_lookups(stale)
    for name in trees:
        importlib.import_module(name)


def forget_lazy_lookups(stale):
    """A lazy package and the registry are imported before the modules whose names and families they remember."""
    for package in ("gpudesc", "gpudesc.intrinsics", "gpudesc.memory"):
        namespace = vars(sys.modules[package]) if package in sys.modules else {}
        for name in namespace.get("__all__", ()):
            if getattr(namespace.get(name), "__module__", None) in stale:
                del namespace[name]
    if registry := sys.modules.get("gpudesc.intrinsics.model.registry"):
        for function in vars(registry).values():
            if hasattr(function, "cache_clear"):
                function.cache_clear()


def time_out(signal_number, frame):
    raise TimeoutError


class Trials:
    """An input is named by the index of its table and its index among that table's `rows` or `sweep`."""

    def __init__(self, baselines, called_on_import):
        self.baselines, self.called_on_import = baselines, called_on_import

    def tables_reached(self, mutant):
        """The tables whose verdicts a mutant may change."""
        file, owner = str(mutant.path.resolve()), mutant.owner
        if isinstance(owner, ast.FunctionDef) and (file, owner.name) not in self.called_on_import:
            return [index for index, baseline in enumerate(self.baselines) if (file, owner.name) in baseline.called]
        # What is computed on import may be read by any function of its module, and by those elsewhere that name it.
        stored = {node.id for node in ast.walk(owner) if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)}
        return [
            index
            for index, baseline in enumerate(self.baselines)
            if stored & baseline.mentioned or any(file == other for other, _ in baseline.called)
        ]

    def inputs(self, source, tables):
        return ((table, index) for table in tables for index in range(len(getattr(self.baselines[table], source))))

    def differences(self, mutants, source, inputs, most=None):
        """Maps the first `most` inputs whose verdict changes to the new one. None if the mutants do not import."""
        return forked(self.differences_here, mutants, source, inputs, most)

    def differences_here(self, mutants, source, inputs, most):
        signal.signal(signal.SIGPROF, time_out)
        signal.setitimer(signal.ITIMER_PROF, SECONDS)
        try:
            load(mutants)
        except Exception:
            return None

        @functools.cache
        def reloaded(table):
            return tables_in(self.baselines[table].module)[self.baselines[table].index]

        found = {}
        for table, index in inputs:
            row = getattr(self.baselines[table], source)[index]
            signal.setitimer(signal.ITIMER_PROF, SECONDS)
            try:
                verdict = reloaded(table).verdict(row.arguments)
            except Exception as crash:
                verdict = {repr(crash)}
            if verdict != row.verdict:
                found[table, index] = verdict
            if len(found) == most:
                break
        signal.setitimer(signal.ITIMER_PROF, 0)
        return found
