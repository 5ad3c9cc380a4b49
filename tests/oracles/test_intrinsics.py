"""Every variant of every tuple against MLIR, LLVM 22 and 24, and ptxas."""

import re
from types import SimpleNamespace

import pytest

from gpudesc import SmemDescriptor, Target, TmemAddress
from gpudesc import intrinsics as I
from gpudesc.intrinsics.dialects.llvm import write_call
from gpudesc.intrinsics.dialects.ptx_writer import write_ptx
from tests.intrinsics.variants import can, legal_on, refused_draft, sorted_out
from tests.oracles.compilers import call, llvm22_to_ptx, lower, ptxas_rejections

BATCHES = {"sm_100a": 88, "sm_107a": 94}


def parameters(variant):
    """The named operands and their LLVM types."""
    return {value: kind for kind, value in variant.pack(24).arguments if isinstance(value, str)}


def mlir_type(kind):
    kind = re.sub(r"ptr(?: addrspace\((\d)\))?", lambda match: f"!llvm.ptr<{match[1] or 0}>", kind)
    return f"vector{kind}" if kind[0] == "<" else kind


def mlir_function(index, variant, body):
    arguments = ", ".join(f"{name}: {mlir_type(kind)}" for name, kind in parameters(variant).items())
    return f"llvm.func @k{index}({arguments}) {{\n{body}\nllvm.return\n}}"


def as_call_intrinsic(variant):
    """The call itself, so that LLVM 24 checks our name, types and immediates."""
    packed, lines, names = variant.pack(24), [], []
    for index, (kind, value) in enumerate(packed.arguments):
        names.append(value if isinstance(value, str) else f"%i{index}")
        lines += [] if isinstance(value, str) else [f"%i{index} = llvm.mlir.constant({int(value)} : {kind}) : {kind}"]
    types = ", ".join(map(mlir_type, packed.types))
    return "\n".join([*lines, f'llvm.call_intrinsic "{packed.name}"({", ".join(names)}) : ({types}) -> ()'])


def emitted_calls(ir, variants):
    """The call in each function, with the parameters under our names."""
    found = dict(re.findall(r"^define[^@]*@k(\d+)\(.*?(call void @llvm\.nvvm\.[^\n]*)", ir, re.M | re.S))
    for index, variant in enumerate(variants):
        names = list(parameters(variant))
        line = re.sub(r"/\*.*?\*/ ", "", found[str(index)])
        yield re.sub(r"%(\d+)", lambda match, names=names: names[int(match[1])], line)


def shape(instruction, rename):
    """Modifiers as a set, and operands in order."""
    opcode, *operands = instruction.strip(" ;\t").split(None, 1)
    return sorted(opcode.split(".")), re.sub(
        r"%\w+", lambda match: rename(match[0]), "".join("".join(operands).split())
    )


def assert_same_ptx(ptx, variants):
    bodies = dict(re.findall(r"\.entry k(\d+)\((.*?)\bret;", ptx, re.S))
    for index, variant in enumerate(variants):
        names, origin, found = list(parameters(variant)), {}, None
        for line in re.findall(r"^\s*([a-z].*);", bodies[str(index)], re.M):
            registers = re.findall(r"%\w+", line)
            if line.startswith(("tcgen05", "cp.")):
                found = line
            elif parameter := re.search(r"_param_(\d+)", line):
                origin |= dict.fromkeys(registers, names[int(parameter[1])])
            else:
                origin |= dict.fromkeys(registers[:-1], origin.get(registers[-1]))
        ours = shape(variant.to_ptx(), lambda name: re.sub(r"_\d$", "", name))
        assert ours == shape(found, origin.__getitem__), variant
        assert I.parse(found).to_intrinsic().pack(24).name == variant.pack(24).name


@pytest.mark.parametrize(("target", "total", "names"), [("sm_100a", 1184, 68), ("sm_107a", 3200, 68)])
def test_the_number_of_mma_variants(target, total, names):
    variants = [variant for variant in legal_on(target) if variant.family.startswith("tcgen05")]
    assert (len(variants), len({variant.pack(24).name for variant in variants})) == (total, names)


@pytest.mark.parametrize("target", BATCHES)
def test_our_mlir_op_lowers_to_our_call_and_our_ptx(target):
    variants = [variant for variant in legal_on(target) if can(variant.pack, 24)]
    # MLIR has no op for a few of LLVM 24's calls; those go to LLVM directly.
    bodies = [variant.to_mlir() if can(variant.to_mlir) else as_call_intrinsic(variant) for variant in variants]
    assert sum("call_intrinsic" in body for body in bodies) < 30
    ir, ptx = lower("\n".join(map(mlir_function, range(len(variants)), variants, bodies)), target, 94)
    assert f".target {target}" in ptx
    for variant, line in zip(variants, emitted_calls(ir, variants), strict=True):
        assert str(variant.pack(24)) == line
        assert I.unpack(line) == variant
    assert_same_ptx(ptx, variants)


def test_llvm_22_verifies_our_calls_and_emits_our_ptx():
    variants = [variant for variant in legal_on("sm_100a") if can(variant.pack, 22)]
    assert len(variants) > 1184 + 380
    functions = [
        f"define ptx_kernel void @k{i}({', '.join(f'{kind} {name}' for name, kind in parameters(variant).items())})"
        f" {{\n{variant.pack(22)}\nret void\n}}"
        for i, variant in enumerate(variants)
    ]
    declarations = {variant.pack(22).declaration for variant in variants}
    assert_same_ptx(llvm22_to_ptx("\n".join([*declarations, *functions])), variants)


def mlir_22_differences(translator):
    """For the job that has Debian's MLIR 22: the variants whose op does not lower to our call there."""
    variants = [variant for variant in sorted_out()[0] if can(variant.to_mlir, 22)]
    module = "\n".join(mlir_function(i, variant, variant.to_mlir(22)) for i, variant in enumerate(variants))
    lines = emitted_calls(call([translator, "--mlir-to-llvmir"], input=module), variants)
    return [variant for variant, line in zip(variants, lines, strict=True) if str(variant.pack(22)) != line]


def kernel_body(text, variant=None):
    """PTX with a declaration for each of its registers."""
    wide = {"%b", "%zero_column_mask", "%cache_hint", "%tensor_map", "%src", "%dst", "%mbarrier"}
    wide |= set() if getattr(variant, "a_in_tmem", False) else {"%a"}
    narrow = {"%o0", "%o1", "%o2", "%byte_mask"} | ({"%multicast_mask"} if "::32b" not in text else set())

    def kind(name):
        return "pred" if name == "%enable_input_d" else "b64" if name in wide else "b16" if name in narrow else "b32"

    return " ".join(
        [*(f".reg .{kind(name)} {name};" for name in sorted(set(re.findall(r"%\w+", text)))), *text.splitlines()]
    )


def bodies_of(variants):
    return [kernel_body(variant.to_ptx(), variant) for variant in variants]


@pytest.mark.parametrize("target", BATCHES)
def test_ptxas_assembles_every_variant(target):
    assert ptxas_rejections(bodies_of(legal_on(target)), target, "9.4") == set()


@pytest.mark.parametrize("target", list(Target))
def test_the_target_table_agrees_with_ptxas(target):
    # Collectors and buffers multiply the variants; one use of each is enough to show what a target has.
    variants = [
        variant
        for variant in sorted_out()[0]
        if {getattr(variant, name, "discard") for name in ("collector_a", "collector_b")} <= {"discard", "lastuse"}
        and not getattr(variant, "buffer", 0)
    ]
    bodies, firsts = bodies_of(variants), [variant.targets().get(target, "never") for variant in variants]
    for version in ("8.0", "8.5", "8.6", "8.7", "8.8", "9.0", "9.1", "9.2", "9.3", "9.4"):
        rejected = ptxas_rejections(bodies, target, version, assemble=False)
        wrong = [
            (variants[i].to_ptx(), first) for i, first in enumerate(firsts) if (first > version) != (i in rejected)
        ]
        assert wrong[:3] == [], version


@pytest.mark.parametrize("target", [target for target in Target if target[-1] in "af"])
def test_the_scale_vec_spellings_agree_with_ptxas(target):
    lines = [
        f"tcgen05.mma.cta_group::1.kind::{kind}.block_scale.scale_vec::{size}X [%d], %a, %b, %i, [%x], [%y], 1;"
        for kind in ("mxf8f6f4", "mxf4", "mxf4nvf4")
        for size in (1, 2, 4)
    ]
    for version in ("8.6", "8.7", "8.8", "9.4"):
        expected = {i for i, line in enumerate(lines) if I.parse(line).targets.get(target, "never") > version}
        assert ptxas_rejections([*map(kernel_body, lines)], target, version, assemble=False) == expected


def test_each_refused_combination_is_refused_by_some_stage():
    llvm = pytest.importorskip("llvmlite.binding")
    ir = pytest.importorskip("iree.compiler.ir")
    refused = [refused_draft(cls, fields) for cls, fields in sorted_out()[1]]
    assert len(refused) > 5000
    bodies = [kernel_body(write_ptx(draft), SimpleNamespace(**draft.fields)) for draft in refused]
    for target in BATCHES:
        rejected = ptxas_rejections(bodies, target, "9.4", assemble=False)
        for draft in (draft for i, draft in enumerate(refused) if i not in rejected):
            if draft.family.cls is I.TensorReduce:
                # ptxas assembles a scatter4 reduce, which the ISA does not have.
                legal = I.TensorReduce(
                    src="%s", tensor_map="%m", coordinates=draft.fields["coordinates"], reduction="add", mode="im2col"
                )
                text = mlir_function(0, legal, legal.to_mlir().replace("im2col", draft.fields["mode"]))
                with ir.Context(), pytest.raises(ir.MLIRError, match="Scatter mode unsupported"):
                    ir.Module.parse(text)
            else:
                # ptxas takes scale-input-d on the integer kinds; LLVM's range for the kind immediate does not.
                assert draft.fields["scale_input_d"] is not None, draft
                packed = write_call(draft, 24)
                named = {value: kind for kind, value in packed.arguments if isinstance(value, str)}
                arguments = ", ".join(f"{kind} {name}" for name, kind in named.items())
                old = str(packed).rsplit(",", 1)[0] + ")"
                with pytest.raises(RuntimeError, match="out of range"):
                    llvm.parse_assembly(f"define void @k({arguments}) {{\n{old}\nret void\n}}").verify()


# What we refuse although every stage takes it, with the ISA's reason.
ONLY_THE_ISA_FORBIDS = {
    "cp.async.bulk.tensor.1d.global.shared::cta.bulk_group [%tensor_map, {-1}], [%src];": "stores start at 0 or more",
    "cp.async.bulk.prefetch.tensor.3d.L2.global.im2col::w [%tensor_map, {0, 0, 0}], {512, 0};": "wHalo is below 512",
    "cp.async.bulk.prefetch.tensor.4d.L2.global.im2col [%tensor_map, {0, 0, 0, 0}], {256, 0};": "8 bits at rank 4",
    "cp.async.bulk.wait_group -1;": "a count of groups is not negative",
    "tcgen05.mma.cta_group::1.kind::f16 [%d], %a, %b, 0xffffffff, 1;": "no stage looks inside a descriptor",
}


def test_the_short_list_of_what_only_the_isa_forbids():
    assert ptxas_rejections([*map(kernel_body, ONLY_THE_ISA_FORBIDS)], "sm_100a", "9.0") == set()
    assert not any(can(I.parse(line).to_intrinsic) for line in ONLY_THE_ISA_FORBIDS)


def test_constant_operands_are_valid_in_every_language():
    descriptor = SmemDescriptor(stride_byte_offset=256, swizzle="32B")
    head = {"kind": "f16", "d": TmemAddress(column=32), "b": descriptor, "idesc": 0x08400490, "enable_input_d": True}
    variants = [
        I.Mma(a=descriptor, disable_output_lane=(1, 2, 3, 2**32 - 1), scale_input_d=15, **head),
        I.Mma(a=TmemAddress(), disable_output_lane=(0, 0, 0, 0), **head),
        I.TensorLoad(
            dst=1024, mbarrier=8, tensor_map=2**40, coordinates=[-3, 4], multicast_mask=0x8001, cache_hint="evict_last"
        ),
    ]
    ir, _ = lower("\n".join(mlir_function(i, v, v.to_mlir()) for i, v in enumerate(variants)), "sm_100a")
    assert [I.unpack(line) for line in emitted_calls(ir, variants)] == variants
    for variant in variants:
        declaration, line = variant.to_llvm(22).splitlines()
        assert ".entry" in llvm22_to_ptx(f"{declaration}\ndefine ptx_kernel void @k() {{\n{line}\nret void\n}}")
    assert ptxas_rejections([variant.to_ptx() for variant in variants], "sm_100a", "9.0") == set()


def test_mlir_24_prints_what_we_read():
    ir = pytest.importorskip("iree.compiler.ir")
    variants = [variant for variant in sorted_out()[0] if isinstance(variant, I.TensorStore | I.TensorReduce)]
    with ir.Context():
        module = ir.Module.parse("\n".join(mlir_function(i, v, v.to_mlir()) for i, v in enumerate(variants)))
        printed = re.findall(r"nvvm\.cp\..*", str(module))
    for variant, line in zip(variants, printed, strict=True):
        names = list(parameters(variant))
        assert (
            I.parse(re.sub(r"%arg(\d)", lambda match, names=names: names[int(match[1])], line)).to_intrinsic()
            == variant
        )


def test_fortran_sequences_assemble():
    operands = {"src": "%src", "dst": "%dst"}
    copies = [
        make(**operands, **barrier, count=count, type=code)
        for make, barrier in ((I.FortranBulkStore, {}), (I.FortranBulkLoad, {"barrier": "%mbarrier"}))
        for count in (32, "%n")
        for code in (None, "i4", "i8", "r2", "r4", "r8", "c4", "c8")
    ]
    assert ptxas_rejections([kernel_body(copy.to_ptx()) for copy in copies], "sm_90", "8.0") == set()
