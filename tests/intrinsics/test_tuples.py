import pickle

import attrs
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gpudesc import DescriptorError, InstructionDescriptor, SmemDescriptor, TmemAddress, WgmmaDescriptor
from gpudesc import intrinsics as I
from tests.intrinsics.variants import can, sorted_out
from tests.support import refusal, rules_of

HEAD = {"kind": "f16", "d": "%d", "a": "%a", "b": "%b", "idesc": "%i", "enable_input_d": "%p"}
SCALED = HEAD | {"scale_a": "%x", "scale_b": "%y"}
BOX = {"tensor_map": "%m", "coordinates": ["%x", "%y", "%z"]}
LOAD = BOX | {"dst": "%d", "mbarrier": "%b"}
CALL = (
    "call void @llvm.nvvm.tcgen05.mma.shared(ptr addrspace(6) %d, i64 %a, i64 %b, i32 %i, i1 %p, i32 0, i32 1, i32 0)"
)
PTX = "tcgen05.mma.cta_group::1.kind::f16.collector::a::discard [%d], %a, %b, %i, %p;"


def idesc(**fields):
    return InstructionDescriptor(**{"kind": "f16", "a_type": "f16", "b_type": "f16", "m": 128, "n": 128} | fields)


def test_one_tuple_in_every_language():
    made = I.Mma(**HEAD)
    assert (str(made.pack(22)), made.to_ptx()) == (CALL, PTX)
    assert (
        made.to_llvm(24).splitlines()[0].startswith("declare void @llvm.nvvm.tcgen05.mma.shared(ptr addrspace(6), i64")
    )
    assert I.Mma.unpack("tcgen05.mma.shared", made.pack(22).arguments) == I.Mma.from_ptx(PTX) == made
    assert pickle.loads(pickle.dumps(made)) == made
    assert "not a TensorLoad" in str(refusal(I.TensorLoad.unpack, CALL))


def test_every_variant_round_trips():
    for variant in sorted_out()[0]:
        assert str(variant.from_ptx(variant.to_ptx()).to_ptx()) == variant.to_ptx()
        for version in (version for version in (22, 24) if can(variant.pack, version)):
            assert I.unpack(variant.pack(version)) == variant


names = st.from_regex(r"%[a-z][a-z0-9_]{0,4}", fullmatch=True)


@given(st.data())
def test_operands_and_immediates_round_trip(data):
    variant = data.draw(st.deferred(lambda: st.sampled_from(sorted_out()[0])))
    numbers = {
        "coordinates": st.integers(0 if hasattr(variant, "src") else -(2**31), 2**31 - 1),
        "offsets": st.integers(0, 31),
        "enable_input_d": st.booleans(),
        "size": st.integers(0, 65535).map(lambda n: 16 * n),
        "d": st.builds(TmemAddress, column=st.integers(0, 511)),
        "b": st.builds(SmemDescriptor, swizzle=st.sampled_from(["none", "32B", "64B"])),
        **dict.fromkeys(["dst", "src", "tensor_map"], st.integers(0, 2**57 - 1).map(lambda n: 128 * n)),
        **dict.fromkeys(["multicast_mask", "byte_mask"], st.integers(0, 2**16 - 1)),
        "cache_hint": st.integers(-(2**63), 2**64 - 1),
    }
    changes = {}
    for name, value in attrs.asdict(variant, recurse=False).items():
        if name == "scale_input_d" and value:
            changes[name] = data.draw(st.integers(0, 15))
        elif name == "disable_output_lane" and value:
            changes[name] = data.draw(st.tuples(*[st.integers(0, 2**32 - 1)] * 4 * variant.cta_group))
        elif name in numbers and value:
            operand = names | numbers[name]
            changes[name] = data.draw(st.tuples(*[operand] * len(value)) if isinstance(value, tuple) else operand)
    made = attrs.evolve(variant, **changes)
    assert type(made).from_ptx(made.to_ptx()) == made
    for version in (version for version in (22, 24) if can(made.pack, version)):
        assert I.unpack(made.to_llvm(version)) == I.unpack(made.pack(version)) == made


@pytest.mark.parametrize(
    ("cls", "fields", "rules"),
    [
        (
            I.Mma,
            HEAD | {"ashift": True, "collector_a": "fill", "kind": "i8", "scale_input_d": 16},
            "mma.ashift mma.scale-input-d",
        ),
        (I.Mma, HEAD | {"kind": "mxf4"}, "mma.kind"),
        (I.Mma, HEAD | {"kind": "f8f6f4", "idesc": idesc()}, "mma.kind"),
        (I.Mma, HEAD | {"kind": "tf32", "idesc": 0x08100490}, "idesc.type"),
        (I.Mma, HEAD | {"idesc": idesc(), "metadata": "%m"}, "idesc.sparsity"),
        (I.Mma, HEAD | {"idesc": idesc(m=256)}, "idesc.shape"),
        (I.Mma, HEAD | {"idesc": idesc(m=64), "a": TmemAddress(), "ashift": True}, "idesc.qualifiers"),
        (
            I.Mma,
            HEAD | {"idesc": idesc(transpose_b=True), "b": SmemDescriptor(swizzle="128B_atom32B")},
            "smem.major-swizzle",
        ),
        (I.Mma, HEAD | {"idesc": idesc(), "d": TmemAddress(lane=16)}, "mma.lane"),
        (I.Mma, HEAD | {"a": WgmmaDescriptor()}, "intrinsic.operand"),
        (I.Mma, HEAD | {"a": SmemDescriptor(), "a_in_tmem": True}, "intrinsic.operand"),
        (I.Mma, HEAD | {"idesc": 2**32}, "intrinsic.operand"),
        (I.Mma, HEAD | {"b": 1.5, "d": None, "cta_group": True, "a": ""}, "input.argument"),
        (I.Mma, HEAD | {"disable_output_lane": [0] * 8}, "mma.lane-mask"),
        (I.WeightStationaryMma, HEAD | {"idesc": idesc(n=8), "buffer": 4}, "idesc.shape mma.buffer"),
        (I.WeightStationaryMma, HEAD | {"idesc": idesc(m=32), "zero_column_mask": 17 << 56}, "zero-column-mask.shift"),
        (I.BlockScaledMma, SCALED | {"kind": "mxf4nvf4"}, "mma.block-size"),
        (I.TensorLoad, LOAD | {"mode": "im2col"}, "copy.rank"),
        (I.TensorLoad, LOAD | {"space": "cta", "multicast_mask": 3, "dst": 8}, "copy.form copy.alignment"),
        (I.TensorLoad, LOAD | {"coordinates": "%x"}, "input.argument"),
        (I.TensorReduce, BOX | {"src": "%s", "reduction": "add", "mode": "scatter4"}, "copy.mode copy.rank"),
        (I.BulkStore, {"dst": "%d", "src": "%s", "size": 24}, "copy.size"),
    ],
)
def test_illegal_combinations_give_every_reason(cls, fields, rules):
    assert rules_of(refusal(cls, **fields).findings) == set(rules.split())


def test_constant_descriptors_narrow_the_targets():
    made = I.BlockScaledMma(**SCALED | {"kind": "mxf4nvf4", "block_size": 32, "idesc": 0x08200480})
    assert made.targets() == {"sm_107a": "9.4", "sm_107f": "9.4"}
    assert rules_of(made.check("sm_100a")) == {"idesc.scale-type"}
    assert rules_of(I.Mma(**HEAD).check("sm_90a")) == {"intrinsic.target"}


@pytest.mark.parametrize(
    "line",
    [
        f"  tail {CALL} #7, !dbg !26 ; the MMA",
        CALL.replace("i32 0)", "/* collector_a=discard */ i32 0, /* collector_b=discard */ i32 0)"),
        CALL.replace("%d", "noundef nonnull align 4 dereferenceable(16) %d").replace(", ", " ,\n  "),
        CALL.removeprefix("call void @"),
        f"\ufeff\t{PTX}  // the MMA\r\n",
        "tcgen05.mma.kind::f16 .cta_group::1 [ %d + 0 ],%a,\n %b, %i, %p",
        f'asm volatile("{{\\n\\t" "{PTX} \\n\\t}}" :: "r"(x));',
        f"kernel.ptx:177:\t{PTX}",
        "TCGEN05.MMA.CTA_GROUP::1.KIND::F16 [%d], %a, %b, %i, %p;",
        f"{{ .reg .pred %p; setp.ne.b32 %p, %r, 0; @%q {PTX} }}",
        'call void asm sideeffect "@$5 tcgen05.mma.cta_group::1.kind::f16 [ $0 + 0 ], $1, $2, $3, $4;", "r,l,l,r,b,b"'
        "(i32 %d, i64 %a, i64 %b, i32 %i, i1 %p, i1 %q) #7",
    ],
)
def test_lines_as_people_paste_them(line):
    assert I.parse(line).to_intrinsic() == I.Mma(**HEAD)


@pytest.mark.parametrize(
    "settings",
    [
        "{mode = #nvvm.tma_store_mode<im2col>, redKind = #nvvm.tma_redux_kind<xor>}",
        ", reduction = xor mode = im2col",
    ],
)
def test_short_mlir_syntax(settings):
    line = f"nvvm.cp.async.bulk.tensor.reduce %m, %s, box[%x, %y, %z] l2_cache_hint = %h {settings}"
    assert I.parse(f"{line} : !llvm.ptr, !llvm.ptr<3>").to_intrinsic() == I.TensorReduce(
        **BOX, src="%s", reduction="xor", mode="im2col", cache_hint="%h"
    )


@pytest.mark.parametrize(
    ("line", "field", "value", "words"),
    [
        (CALL.replace("i32 0, i32 1", "i32 9, i32 1"), "kind", None, "0 (f16)"),
        (CALL.replace("i32 1,", "i32 %g,"), "cta_group", None, "must be a constant"),
        (CALL.replace("i64 %a", "i32 %a"), "a", None, "argument 2 (a)"),
        (CALL.replace(", i32 0)", ")"), "a", None, "7 arguments"),
        (CALL.replace("shared", "shared.ashift"), "ashift", True, "tensor memory"),
        (PTX.replace(".cta_group::1", ""), "kind", "f16", "lacks a cta_group"),
        (PTX.replace(".kind", ".block32.kind"), "kind", "f16", "no modifier .block32"),
        (PTX.replace(".kind", ".sp.kind"), "b", "%b", "operand metadata"),
        (PTX.replace("%i", "0x0840049G"), "b", "%b", "neither a name nor a number"),
        (PTX.replace("f16", "mxf4").replace("%p", "[%x], [%y], %p"), "scale_a", "%x", "lacks .block_scale"),
        (PTX.replace("%p", "%p, %s"), "scale_input_d", None, "constant"),
        ("cp.async.bulk.tensor.3d.global.shared::cta.bulk_group [m, {x}], [s];", "src", "s", "3 coordinates"),
        (
            "cp.reduce.async.bulk.tensor.3d.global.shared::cta.add.im2col.bulk_group [m, {x,y,z}], [s];",
            "src",
            "s",
            "no_offs",
        ),
        ("call tma_bulk_store_r4(t, c, 3)", "byte_count", 12, "multiple of 16"),
    ],
)
def test_a_forgiving_parse_keeps_fields_and_findings(line, field, value, words):
    parsed = I.parse(line)
    assert parsed.fields[field] == value
    assert words in str(refusal(parsed.to_intrinsic))


@pytest.mark.parametrize(
    "line",
    [
        "call void @llvm.nvvm.applypriority.async.bulk.evict.priority(ptr addrspace(1) %a, i32 16, i32 0)",
        "applypriority.async.bulk.global.bulk_group.L2::evict_normal [a], 16;",
        "%x = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()",
        PTX.replace(".kind", ".decompress::lut::c.kind"),
        "mbarrier.arrive.noComplete.shared.b64 s, [b], 1;",
        "mbarrier.arrive_drop.expect_tx.shared.b64 _, [b], 16;",
        "mbarrier.try_wait.shared.b64 p, [b], s;",
        "mbarrier.try_wait.parity.phase_type::primary.shared.b64 p|q, [b], 1;",
        "%p = nvvm.mbarrier.try_wait %b, %s : !llvm.ptr<3>, i64 -> i1",
        "nvvm.mbarrier.try_wait.parity %b, %p, %t : !llvm.ptr<3>, i32, i32",
        "fence.proxy.alias;",
        "nvvm.fence.proxy <alias>",
        "nvvm.fence.proxy {kind = #nvvm.proxy_kind<alias>}",
        "fence.proxy.async::generic.release.sync_restrict::shared::cta.cluster;",
        "fence.acq_rel.cluster;",
        "prefetch.global.L2 [a];",
        "nvvm.prefetch level = L2, %a : !llvm.ptr",
        "tensormap.cp_fenceproxy.global.shared::cta.tensormap::generic.release.gpu.sync.aligned [g], [s], 128;",
        "add.s32 %r1, %r2, 1;",
        "nvvm.barrier0",
        "atomicfoo",
    ],
)
def test_what_is_not_modelled_is_named_as_such(line):
    assert rules_of(refusal(I.parse, line).findings) == {"intrinsic.unmodelled"}


def test_inline_assembly_operands_are_substituted_wherever_they_stand():
    assert I.unpack('call void asm "cp.async.bulk.wait_group $0;", "n"(i32 1)') == I.WaitGroup(count=1)
    line = 'call void asm "@!$0 cp.async.bulk.prefetch.L2.global [$1 + 64], $2;", "b,l,r"(i1 %a.b, ptr %s, i32 16)'
    assert I.translate(line, "ptx") == "@!%a$b cp.async.bulk.prefetch.L2.global [%s+64], 16;"


def test_names_stay_names_in_every_language():
    made = I.BulkStore(dst='x"); call void @evil(', src="a; trap;\n", size="%n.1")
    assert str(made.pack(24)).count('"') == 4
    assert made.to_ptx().count(";") == 1
    assert len(made.to_mlir().splitlines()) == 1
    assert I.unpack(str(made.pack(24))).size == "%n.1"


@given(st.data())
def test_damaged_lines_never_crash(data):
    variant = data.draw(st.deferred(lambda: st.sampled_from([v for v in sorted_out()[0][::7] if can(v.to_mlir)])))
    line = data.draw(st.sampled_from([variant.to_ptx(), str(variant.pack(24)), variant.to_mlir()]))
    for _ in range(20):
        cut = data.draw(st.integers(0, len(line)))
        damaged = (
            line[:cut]
            + data.draw(st.sampled_from(["", ",", "]", "{", "9", " ", '"']))
            + line[cut + data.draw(st.integers(0, 9)) :]
        )
        try:
            assert I.parse(damaged).to_json()["family"]
        except DescriptorError as error:
            assert error.findings
