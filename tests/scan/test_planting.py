"""Faults that are planted in the test kernels are caught, at the rates that the docs promise for libraries."""

from collections import Counter

from tests.planting.faults import alarms, is_caught, planted_in
from tests.scan.pipelines import gemm
from tests.support import DATA

LEAST_RATES = dict.fromkeys(["swizzle", "strides", "K step", "transpose", "start"], 0.85) | {
    "allocation": 0.9,
    "bytes": 0.7,
    **dict.fromkeys(["stage start", "stage stride", "ring length"], 0.75),
}
# The others have faults already, or take their descriptors from outside.
KERNELS = [
    "kernels/cutecpp_sm90_f16_128x32.ptx",
    "kernels/cutedsl_sm100_f16_128x192x64.ptx",
    "kernels/nvcc_sm100_mxfp8_2cta_shfl.ptx",
    "kernels/triton_sm100_attention_f16_d128.ptx",
    "kernels/triton_sm100_f16_128x128x64.ptx",
    "kernels/triton_sm100_nvfp4_128x256x256.ptx",
    "kernels/triton_sm90_f16_128x128x32.ptx",
    "slips/gemm.ptx",
]


def test_planted_faults_are_caught():
    tried, caught = Counter(), Counter()
    for text in [gemm(), *((DATA / name).read_text() for name in KERNELS)]:
        assert not alarms(text)
        for planted in planted_in(text):
            tried[planted.fault_class] += 1
            caught[planted.fault_class] += is_caught(planted)
    rates = {name: caught[name] / tried[name] for name in LEAST_RATES}
    assert all(rates[name] >= least for name, least in LEAST_RATES.items()), (caught, tried)
