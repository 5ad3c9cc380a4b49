"""What ptxas assembles, scanned as SASS, gives what its PTX gives and contradicts no run.

nvdisasm takes long to start, so each test puts all the kernels for a target into one cubin.
"""

import ctypes
import functools
import random
import re
import tempfile
from pathlib import Path

import pytest

from gpudesc.findings import Severity
from gpudesc.ptx.shared_layout import SharedLayout
from gpudesc.samples.intrinsics import CLASSES
from gpudesc.scan import scan
from gpudesc.scan.frontends.ptx.module import PtxModule
from gpudesc.scan.frontends.sass.module import SassModule
from gpudesc.scan.values.affine.solver import AffineSolver
from gpudesc.scan.values.facts import Facts
from tests.oracles.compilers import call, cuda_tool, jit, llvm22_to_ptx, wheel_path
from tests.oracles.families import draft_behind, ptx_body, variants_of
from tests.oracles.test_scan_soundness import CONSTANTS, Observer, Program, allows
from tests.scan.pipelines import gemm

DATA = Path(__file__).parents[1] / "data"
KERNELS = {path.stem: path for folder in ("kernels", "slips") for path in sorted((DATA / folder).glob("*.ptx"))}
HEADER = re.compile(r"^\s*\.(?:version|target|address_size)\s.*", re.M)
DEBUG_INFORMATION = re.compile(r"^\s*\.(?:loc|file)\s.*|^\s*\.section\s+\.debug\w+\s*\{[^}]*\}", re.M)
GLOBAL_NAME = re.compile(r"\.entry\s+([\w$]+)|\.func\s+(?:\([^)]*\)\s*)?([\w$]+)|^\.\w.*\.b8\s+([\w$]+)\[", re.M)


def disassembly(ptx, target):
    nvdisasm = wheel_path("nvidia-cuda-nvdisasm", "nvidia/cu13/bin/nvdisasm")
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "k.ptx").write_text(ptx)
        call([cuda_tool("ptxas"), f"-arch={target}", "k.ptx", "-o", "k.cubin"], cwd=folder)
        return call([nvdisasm, "-c", "k.cubin"], cwd=folder)


def module(target, bodies):
    return "\n".join([".version 9.5", f".target {target}", ".address_size 64", *bodies])


# The test kernels

# By kernel: the rules that only its PTX breaks, those that only its SASS breaks, and why.
OTHER_VERDICTS = {
    "faulty_kind_mismatch": (["idesc.type"], [], "the kind is lost, and the idesc is legal under another"),
    "copy_coordinate": (["tensormap.copy"], [], "tensormap.replace becomes plain stores"),
    "device_map_swizzle": (["tensormap.operand"], [], "tensormap.replace becomes plain stores"),
    "operand_past_buffer": (["smem.buffer"], [], "a listing has no variables, and so no sizes"),
    "tmem_dealloc": ([], ["tmem.range"], "the slot's address is known, so freeing it breaks a second rule"),
}
# The kernels whose descriptors read otherwise, and why.
OTHER_DESCRIPTORS = {
    "faulty_kind_mismatch": "the kind is lost",
    "nvcc_sm100_f16_debug": "ptxas optimises away the memory through which the PTX passes them",
    "ring_stage_note": "nothing uses the accumulator, so ptxas drops the wgmma",
}


def target_of(name):
    return re.search(r"^\s*\.target\s+(\w+)", KERNELS[name].read_text(), re.M)[1]


def renamed(name):
    """A file's text without its header, and with its own name after each global one."""
    text = DEBUG_INFORMATION.sub("", HEADER.sub("", KERNELS[name].read_text()))
    names = "|".join(re.escape("".join(groups)) for groups in GLOBAL_NAME.findall(text))
    return re.sub(rf"(?<![\w$.%:])(?:{names})(?![\w$])", rf"\g<0>__{name}", text)


@functools.cache
def reports(target):
    ptx = module(target, [renamed(name) for name in KERNELS if target_of(name) == target])
    return scan(ptx), scan(disassembly(ptx, target))


def records(report, name):
    assert report.problem is None
    return [each for each in (*report.instructions, *report.kernels) if each.function.endswith(f"__{name}")]


def verdicts(found):
    findings = (finding for each in found for finding in each.findings)
    return {(finding.rule, finding.severity) for finding in findings if finding.severity is not Severity.NOTE}


def descriptors(found):
    """What is known of each descriptor, but for what kernels step. ptxas unrolls and copies, so this is a set."""
    stepped = ("start_address", "a_scale_id", "b_scale_id")
    return {
        (each.family, operand, *((key, value) for key, value in reading.fields.items() if key not in stepped))
        for each in found
        for operand, readings in each.operands.items()
        for reading in readings
    }


@pytest.mark.parametrize("name", KERNELS)
def test_a_kernel_gives_the_verdicts_and_descriptors_of_its_ptx(name):
    from_ptx, from_sass = (records(report, name) for report in reports(target_of(name)))
    assert from_ptx
    only_ptx, only_sass, _ = OTHER_VERDICTS.get(name, ([], [], ""))
    assert sorted(rule for rule, _ in verdicts(from_ptx) - verdicts(from_sass)) == only_ptx
    assert sorted(rule for rule, _ in verdicts(from_sass) - verdicts(from_ptx)) == only_sass
    assert (descriptors(from_sass) == descriptors(from_ptx)) == (name not in OTHER_DESCRIPTORS)


# Every form

READ_FAMILIES = re.compile(r"tcgen05\.(?:mma.*|cp|ld|st|shift)|wgmma|tensor-.*|bulk-(?:load|store|reduce|cluster-copy)")
KEPT_TRAITS = (
    *("cta_group", "a_in_tmem", "ashift", "collector_a", "collector_b", "buffer", "lut_table?", "zero_column_mask?"),
    *("n", "k", "d_type", "a_type", "b_type", "a_registers?", "negate_a", "negate_b", "transpose_a", "transpose_b"),
    *("saturate", "shape", "multicast", "source_format", "packed", "rank", "mode", "reduction", "multicast_mask?"),
)
# Copies with these are counted, but not read.
UNREAD_MODIFIERS = re.compile(r"override|cluster::32b")


def kernel_around(index, variant):
    """It loads each register before the instruction and stores it afterwards, so that ptxas keeps all."""
    body = ptx_body(draft_behind(variant))
    declared = re.findall(r"\.reg \.(\w+) (\S+);", body)
    line = re.sub(r"\.reg [^;]*;", "", body)
    if variant.family == "wgmma":
        line = f"wgmma.fence.sync.aligned; {line} wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0;"
    loads = [
        f".reg .{kind} {name}; "
        + (f"setp.eq.u64 {name}, out, 0;" if kind == "pred" else f"ld.param.{kind} {name}, [p+{8 * place}];")
        for place, (kind, name) in enumerate(declared, 1)
    ]
    stores = [f"st.volatile.global.b32 [out], {name};" for kind, name in declared if kind == "b32"]
    statements = " ".join([".reg .b64 out; ld.param.b64 out, [p];", *loads, line, *stores])
    return f".entry k{index}(.param .align 8 .b8 p[2048]) {{ {statements} }}"


def kept_traits(function):
    draft = next(site.lifted.draft for site in function.sites if not re.match(r"wgmma\.[^m]", site.opcode))
    traits = {"cta_group": 1} | {name: value for name, value in draft.form.traits.items() if value is not None}
    return draft.family.name, {name: traits.get(name) for name in KEPT_TRAITS}


@pytest.mark.parametrize("target", ["sm_90a", "sm_100a", "sm_107a"])
def test_each_form_reads_back_with_what_sass_keeps_of_it(target):
    variants = [each for cls in CLASSES if READ_FAMILIES.fullmatch(cls.family) for each in variants_of(cls, 25)]
    variants = [each for each in variants if target in each.targets() and not UNREAD_MODIFIERS.search(each.to_ptx())]
    ptx = module(target, [kernel_around(index, variant) for index, variant in enumerate(variants)])
    read_back = {function.name: kept_traits(function) for function in SassModule(disassembly(ptx, target)).functions()}
    assert len(read_back) > 50
    for function in PtxModule(ptx).functions():
        assert read_back[function.name] == kept_traits(function), function.name


# Random programs

# ptxas may copy or reorder the sites, so each tells its number in an operand that reaches SASS as it is.
SITES = {
    "sm_100a": r'call void asm sideeffect "{.reg .b32 t; mov.b32 t, \1; '
    r'tcgen05.cp.cta_group::1.128x256b [t], $0;}", "l"(i64 \2)',
    "sm_90a": r'call void asm sideeffect "cp.async.bulk.prefetch.tensor.1d.L2.global [$0, {\1}];", "l"(i64 \2)',
}
SITES["sm_107a"] = SITES["sm_100a"]


def observed(program, source):
    seen = []
    signature = ctypes.CFUNCTYPE(None, Observer, ctypes.c_int32, ctypes.c_int32, ctypes.c_bool, ctypes.c_bool)
    run = jit(program.module("", r"call void %see(i32 \1, i64 \2)"), "k", signature)
    observer = Observer(lambda site, value: seen.append((site, value)))
    for _ in range(24):
        numbers = [source.choice([*CONSTANTS, source.getrandbits(31)]) for _ in "xy"]
        run(observer, *numbers, source.random() < 0.5, source.random() < 0.5)
    return set(seen)


def claims(function):
    """For each site, the known bits and the affine form of each of its copies. None is a copy that may be any."""
    facts, forms, found = Facts(None, function), AffineSolver(SharedLayout((), is_exact=False)), {}
    for site in function.sites:
        operands, node_of = site.lifted.operands, site.lifted.node_of
        value = operands["src"] if "src" in operands else operands["tensor_map"]
        number = forms.solve(node_of("%dst" if "src" in operands else "%c0", 32)).value
        found.setdefault(number, []).append(([known for known, _ in facts.values(value)], forms.solve(value)))
    return found


def check_programs(target, seeds):
    """Returns how many of the observed bits were known, and how many there were."""
    programs = {f"k{seed}": Program(random.Random(seed)) for seed in seeds}
    ir = "\n".join(
        each.module("ptx_kernel", SITES[target]).replace("@k(", f"@{name}(") for name, each in programs.items()
    )
    ptx = module(target, [HEADER.sub("", llvm22_to_ptx(ir))])
    functions = list(SassModule(disassembly(ptx, target)).functions())
    assert {function.name for function in functions} == set(programs)
    known_bits = all_bits = 0
    for function in functions:
        program, claimed = programs[function.name], claims(function)
        for site, value in observed(program, program.random):
            copies = claimed.get(site, []) + claimed.get(None, [])
            masks = [known.mask for values, _ in copies for known in values if value & known.mask == known.value]
            assert masks, f"{function.name}: site {site} saw {value:#x}"
            assert any(allows(form, value, 64) for _, form in copies), f"{function.name}: site {site} saw {value:#x}"
            known_bits, all_bits = known_bits + max(mask.bit_count() for mask in masks), all_bits + 64
    return known_bits, all_bits


@pytest.mark.parametrize(("target", "first"), [("sm_90a", 0), ("sm_100a", 1000), ("sm_107a", 2000)])
def test_no_run_contradicts_what_is_known(target, first):
    known_bits, all_bits = check_programs(target, range(first, first + 40))
    assert known_bits > 0.4 * all_bits


@pytest.mark.parametrize(("offset", "rules"), [(0, set()), (1 << 17, {"mbarrier.bytes"})])
def test_a_tile_that_threads_rewrite_is_not_taken_for_what_a_copy_brings(offset, rules, tmp_path):
    store = f"mov.u32 x, %tid.x; mad.lo.s32 x, x, 16, base; st.shared.b32 [x+{offset}], count;"
    (tmp_path / "k.ptx").write_text(gemm(stages=2, expected=40960, between=store))
    call([cuda_tool("ptxas"), "-arch=sm_100a", tmp_path / "k.ptx", "-o", tmp_path / "k.cubin"])
    assert {finding.rule for finding in scan((tmp_path / "k.cubin").read_bytes()).findings} == rules
