"""The spellings of mbarrier operations that real kernels use, and the codes of tensormap.replace."""

import numpy as np
import pytest

from gpudesc import Swizzle
from gpudesc import intrinsics as I
from gpudesc.memory import DataType, OobFill
from gpudesc.scan import scan
from tests.support import rules_of

ARRIVE = I.MbarrierArrive(mbarrier="%b")


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("mbarrier.arrive.shared::cta.b64 _, [%b];", ARRIVE),
        ("mbarrier.arrive.release.cta.shared.b64 _, [%b], 1;", ARRIVE),
        ("call i64 @llvm.nvvm.mbarrier.arrive.shared(ptr addrspace(3) %b)", ARRIVE),
        ("nvvm.mbarrier.arrive %b : !llvm.ptr<3>", ARRIVE),
        ("mbarrier.arrive.b64 %s, [%b];", I.MbarrierArrive(mbarrier="%b", state="%s", space="generic")),
        (
            "mbarrier.arrive.shared::cluster.multicast::cluster::32b.b64 _, [%b], 3;",
            I.MbarrierArrive(mbarrier="%b", space="cluster", multicast_mask=3),
        ),
        ("mbarrier.expect_tx.shared::cta.b64 [%b], 64;", I.MbarrierExpectTx(mbarrier="%b", size=64)),
        (
            "{ .reg .pred p; W: mbarrier.try_wait.parity.acquire.cta.shared::cta.b64 p, [%b], %n, 0x989680; }",
            I.MbarrierTryWait(done="p", mbarrier="%b", parity="%n", time_hint=10_000_000),
        ),
    ],
)
def test_each_spelling_gives_the_same_tuple(line, expected):
    assert I.parse(line).to_intrinsic() == expected


@pytest.mark.parametrize(
    ("field", "names", "code"),
    [
        ("elemtype", ["f32.ftz", DataType.F32_FTZ], 8),
        ("elemtype", ["f64", np.float64, np.dtype("float64")], 9),
        ("elemtype", ["bf16", "bfloat16", DataType.BF16], 10),
        ("swizzle_mode", ["128B", Swizzle.B128], 3),
        ("swizzle_atomicity", ["32B"], 1),
        ("fill_mode", ["zero", OobFill.NONE], 0),
    ],
)
def test_names_become_the_codes_of_ptx(field, names, code):
    assert {I.TensorMapReplace(tensor_map="%m", field=field, value=name).value for name in (*names, code)} == {code}


@pytest.mark.parametrize(
    ("call", "rule"),
    [
        ("mbarrier.init.shared(ptr addrspace(3) %b, i32 0)", "mbarrier.count"),
        ("tensormap.replace.rank.p3(ptr addrspace(3) %b, i32 5)", "replace.value"),
        ("fence.proxy.tensormap_generic.acquire.gpu(ptr null, i32 64)", "fence.form"),
    ],
)
def test_scan_checks_the_intrinsics_too(call, rule):
    module = f"define void @k(ptr addrspace(3) %b) {{\n  call void @llvm.nvvm.{call}\n  ret void\n}}\n"
    assert rules_of(scan(module).findings) == {rule}
