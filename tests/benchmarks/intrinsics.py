from iree.compiler import ir

from gpudesc import DescriptorError
from tests.benchmarks.measure import best_times, faster
from tests.intrinsics.variants import mma_combinations
from tests.oracles.test_intrinsics import mlir_function


def is_on_sm_100a(cls, fields):
    try:
        return "sm_100a" in cls(**fields).targets()
    except DescriptorError:
        return False


def rows():
    cases = [case for case in mma_combinations() if is_on_sm_100a(*case)]
    texts = [mlir_function(i, made, made.to_mlir()) for i, made in enumerate(cls(**fields) for cls, fields in cases)]
    whole, context = "\n".join(texts), ir.Context()

    def each_in_its_own_context():
        for text in texts:
            ir.Module.parse(text, ir.Context())

    (fresh,) = best_times(each_in_its_own_context, rounds=1)
    ours, shared, batch = best_times(
        lambda: [cls(**fields).pack(24) for cls, fields in cases],
        lambda: [ir.Module.parse(text, context) for text in texts],
        lambda: ir.Module.parse(whole, context),
        rounds=15,
    )
    what = f"Build, check and pack {len(cases):,} MMAs"
    yield faster(what, ours, "MLIR's verifier, a new context each", fresh)
    yield faster(what, ours, "the same, one context", shared)
    yield faster(what, ours, "the same, one module", batch)
