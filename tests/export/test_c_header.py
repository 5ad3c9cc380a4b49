import random
import re
import subprocess

import pytest

from gpudesc import DescriptorError, ElementType, Kind, Target, decode
from gpudesc.descriptors import CLASSES
from gpudesc.descriptors.base import format_of
from gpudesc.export import c_header, vectors
from gpudesc.scan import scan
from tests.oracles.compilers import call, cuda_tool, nvrtc, program, wheel_path

pytestmark = pytest.mark.oracle

NAMES = dict(zip(CLASSES, ["smem", "wgmma", "idesc", "block_scaled", "zero_column_mask", "tmem"], strict=True))
WARNINGS = ["-Wall", "-Wextra", "-Wconversion", "-Wshadow", "-pedantic", "-Werror"]


def driver():
    """Reads `class mode target kind numbers...`: mode 0 unpacks and validates a value, and mode 1 packs fields."""
    branches = []
    for index, (cls, name) in enumerate(NAMES.items()):
        keys, fields = "t, k" if format_of(cls).kinds else "t", list(format_of(cls).declarations)
        shows = "".join(f'printf(" %u", (unsigned)d.{field});' for field in fields)
        reads = "".join(f"d.{field} = (uint32_t)next();" for field in fields)
        word = f"uint{format_of(cls).width}_t"
        branches.append(f"""if (c == {index}) {{
            gpudesc_{name} d = gpudesc_{name}_defaults({keys});
            if (mode) {{
                {reads} printf("%d %llu", gpudesc_{name}_accepts(d), (unsigned long long)gpudesc_{name}_pack(d));
            }} else {{
                {word} v = ({word})next();
                d = gpudesc_{name}_unpack({keys}, v);
                printf("%d", gpudesc_{name}_valid({keys}, v)); {shows}
            }} }}""")
    return (
        '#include <stdio.h>\n#include "gpudesc.h"\n'
        'static unsigned long long next(void) { unsigned long long n = 0; return scanf("%llu", &n) == 1 ? n : 99; }\n'
        "int main(void) { unsigned long long c; while ((c = next()) != 99) {\n"
        "unsigned long long mode = next(); uint32_t t = (uint32_t)next(), k = (uint32_t)next();\n"
        + "\n".join(branches)
        + '\nputs(""); } return 0; }\n'
    )


@pytest.fixture(scope="module")
def cases():
    """Lines for the driver, each with the start of what the classes say it must print."""
    macros = {name: int(value) for name, value in re.findall(r"#define GPUDESC_(\w+) (\d+)u", c_header())}
    generator, found = random.Random(0), []

    def number(name, field, value):
        if not isinstance(value, str):
            return int(value) % 2**32
        return macros.get(
            f"TYPE_{value}".upper() if isinstance(value, ElementType) else f"{name}_{field}_{value}".upper(), 77
        )

    for vector in vectors(count=250):
        kind, form = vector["kind"], vector["format"]
        index, cls = next(
            (i, c)
            for i, c in enumerate(CLASSES)
            if format_of(c).name == form and kind in (format_of(c).kinds or [None])
        )
        for target in (vector["target"], generator.choice(list(Target))):
            head = f"{macros[target.upper()]} {macros[f'KIND_{kind.upper()}'] if kind else 0}"
            if fields := vector["fields"]:
                try:
                    expected = [1, cls(**fields, target=target, **({"kind": kind} if kind else {})).pack()]
                except DescriptorError:
                    expected = [0]
                found.append(
                    (
                        f"{index} 1 {head} {' '.join(str(number(NAMES[cls], *pair)) for pair in fields.items())}",
                        expected,
                    )
                )
            near = int(vector["value"] or "0", 16)
            for value in (
                near,
                near ^ 1 << generator.randrange(format_of(cls).width),
                generator.getrandbits(format_of(cls).width),
            ):
                (reading,) = decode(value, form, kind, target=target)
                numbers = [number(NAMES[cls], *pair) for pair in reading.fields.items()] if reading.legal else []
                found.append((f"{index} 0 {head} {value}", [int(reading.legal), *numbers]))
    return found


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "gpudesc.h").write_text(c_header())
    return tmp_path


@pytest.mark.parametrize(
    "command", [["gcc", "-std=c99", "-x", "c"], ["g++", "-std=c++17", "-x", "c++"]], ids=["c99", "c++17"]
)
def test_the_header_equals_the_classes(folder, cases, command):
    call([program(command[0]), *command[1:], "-O1", *WARNINGS, "-", "-o", "main"], input=driver(), cwd=folder)
    output = call([folder / "main"], input="\n".join(line for line, _ in cases))
    for (line, expected), printed in zip(cases, output.splitlines(), strict=True):
        assert [int(word) for word in printed.split()][: len(expected)] == expected, line


def test_it_is_constexpr(folder):
    source = """#include "gpudesc.h"
    constexpr gpudesc_idesc make(uint32_t m) {
      gpudesc_idesc d = gpudesc_idesc_defaults(GPUDESC_SM_100A, GPUDESC_KIND_F16);
      d.a_type = d.b_type = GPUDESC_TYPE_BF16; d.m = m; d.n = 256;
      return d;
    }
    static_assert(gpudesc_idesc_pack(make(128)) == 0x08400490 && gpudesc_idesc_accepts(make(128)));
    static_assert(!gpudesc_idesc_accepts(make(48)));
    static_assert(!gpudesc_idesc_valid_for(GPUDESC_SM_100A, GPUDESC_KIND_F16, 1, 0, 0, gpudesc_idesc_pack(make(256))));
    """
    assert (
        call([program("g++"), "-std=c++17", *WARNINGS, "-fsyntax-only", "-x", "c++", "-"], input=source, cwd=folder)
        == ""
    )


KERNELS = """#include "gpudesc.h"
extern "C" __global__ void smem_ours(uint64_t* out, uint32_t start, uint32_t lbo, uint32_t sbo, uint32_t mode) {
  gpudesc_smem d = gpudesc_smem_defaults(GPUDESC_SM_100A);
  d.start_address = start; d.leading_byte_offset = lbo; d.stride_byte_offset = sbo; d.swizzle = mode;
  *out = gpudesc_smem_pack(d);
}
extern "C" __global__ void smem_hand(uint64_t* out, uint32_t start, uint32_t lbo, uint32_t sbo, uint32_t mode) {
  *out = (uint64_t)(start >> 4 & 0x3FFF) | (uint64_t)(lbo >> 4 & 0x3FFF) << 16 | (uint64_t)(sbo >> 4 & 0x3FFF) << 32
       | 1ull << 46 | (uint64_t)(mode & 7) << 61;
}
extern "C" __global__ void idesc_ours(uint32_t* out, uint32_t m, uint32_t n) {
  gpudesc_idesc d = gpudesc_idesc_defaults(GPUDESC_SM_100A, GPUDESC_KIND_F16);
  d.a_type = d.b_type = GPUDESC_TYPE_BF16; d.m = m; d.n = n;
  *out = gpudesc_idesc_pack(d);
}
extern "C" __global__ void idesc_hand(uint32_t* out, uint32_t m, uint32_t n) {
  *out = 1u << 4 | 1u << 7 | 1u << 10 | (n >> 3 & 63) << 17 | (m >> 4 & 31) << 24;
}
extern "C" __global__ void valid(int* out, uint32_t v) { *out = gpudesc_block_scaled_valid(out[1], out[2], v); }
int on_the_host(uint64_t v) { return gpudesc_smem_valid(GPUDESC_SM_100A, v); }
"""


def test_nvcc_makes_it_no_longer_than_hand_written_shifts(folder):
    (folder / "k.cu").write_text(KERNELS)
    nvcc = [
        cuda_tool("nvcc"),
        "-ccbin",
        program("g++"),
        "-std=c++17",
        "-arch=sm_100a",
        "-Werror",
        "all-warnings",
        "k.cu",
    ]
    call([*nvcc, "-c", "-keep"], cwd=folder)
    ptx = next(folder.glob("k*.ptx")).read_text()
    sizes = {
        name: len(re.findall(r"^\t[a-z].*;", body, re.M))
        for name, body in re.findall(r"\.entry (\w+)(.*?)ret;", ptx, re.S)
    }
    assert 0 < sizes["smem_ours"] <= sizes["smem_hand"]
    assert 0 < sizes["idesc_ours"] <= sizes["idesc_hand"]


# What C programs do with fields and constants, which C++ must take too.
USUAL = """
#if !defined(GPUDESC_SM_107A) || GPUDESC_SM_100A == GPUDESC_SM_90A || GPUDESC_SMEM_SWIZZLE_128B != 2
#error the constants are numbers to the preprocessor
#endif
DEVICE uint64_t usual(uint32_t number, int flag, uint64_t v) {
  const uint32_t kept = GPUDESC_SMEM_SWIZZLE_64B;
  int table[GPUDESC_SMEM_SWIZZLE_32B + 1] = {0};
  gpudesc_smem d = gpudesc_smem_defaults(number), e = {GPUDESC_SM_100A, 0, 16, 1024, 0, 0, 0, GPUDESC_SMEM_SWIZZLE_32B};
  gpudesc_idesc i = gpudesc_idesc_defaults(d.target, flag ? GPUDESC_KIND_F16 : GPUDESC_KIND_TF32);
  gpudesc_block_scaled s = gpudesc_block_scaled_unpack(i.target, GPUDESC_KIND_MXF4, number);
  d.swizzle = 2; d.swizzle = number; d.swizzle = kept; d.swizzle = e.swizzle;
  d.swizzle = flag ? d.swizzle : GPUDESC_SMEM_SWIZZLE_128B;
  e.swizzle = gpudesc_smem_get_swizzle(GPUDESC_SM_100A, v);
  i.a_type = i.b_type = s.a_type;
  switch (d.swizzle) { case GPUDESC_SMEM_SWIZZLE_NONE: table[e.swizzle % 7]++; break; default: break; }
  if (d.swizzle == GPUDESC_SMEM_SWIZZLE_32B || GPUDESC_TYPE_F16 != i.a_type || d.swizzle != e.swizzle) return 1;
  if (!d.leading_mode && d.swizzle == 0 && number == d.swizzle && d.target >= GPUDESC_SM_100) return 2;
  return gpudesc_smem_pack(d) + gpudesc_idesc_pack(i) + (d.swizzle << 1) + (uint64_t)table[0];
}
"""
MIX_UPS = [
    "smem.swizzle = GPUDESC_WGMMA_SWIZZLE_128B",
    "wgmma.swizzle = GPUDESC_SMEM_SWIZZLE_128B",
    "smem.swizzle = wgmma.swizzle",
    "smem.swizzle = gpudesc_wgmma_get_swizzle(GPUDESC_SM_90A, 0)",
    "smem.swizzle = CU_TENSOR_MAP_SWIZZLE_128B",
    "smem.leading_mode = GPUDESC_SMEM_SWIZZLE_NONE",
    "smem = gpudesc_smem{GPUDESC_SM_100A, 0, 0, 0, 0, 0, 0, GPUDESC_WGMMA_SWIZZLE_64B}",
    "smem.start_address = smem.swizzle == GPUDESC_WGMMA_SWIZZLE_128B",
    "idesc.a_type = GPUDESC_KIND_F16",
    "idesc = gpudesc_idesc_defaults(GPUDESC_SM_100A, GPUDESC_TYPE_F16)",
    "idesc.m = gpudesc_idesc_get_m(GPUDESC_KIND_F16, GPUDESC_SM_100A, 0)",
]
ADVICE = "Use this field's own GPUDESC_ constant"


def with_statement(statement):
    return f"""#include "gpudesc.h"
    enum {{ CU_TENSOR_MAP_SWIZZLE_128B = 3 }};
    DEVICE void f(gpudesc_smem& smem, gpudesc_wgmma& wgmma, gpudesc_idesc& idesc) {{ {statement}; }}"""


@pytest.mark.parametrize("compiler", ["gcc -std=c99 -xc", "g++ -std=c++17 -xc++", "g++ -std=c++20 -xc++"])
def test_usual_code_compiles_without_a_warning(folder, compiler):
    name, *options = compiler.split()
    include = '#include "gpudesc.h"\n' if name == "gcc" else 'extern "C" {\n#include "gpudesc.h"\n}\n'
    command = [program(name), *options, *WARNINGS, "-DDEVICE=", "-fsyntax-only", "-"]
    assert call(command, input=include + USUAL, cwd=folder) == ""


@pytest.mark.parametrize("statement", MIX_UPS)
def test_a_constant_of_another_set_does_not_compile(folder, statement):
    command = [program("g++"), "-std=c++17", "-DDEVICE=", "-fsyntax-only", "-xc++", "-"]
    done = subprocess.run(command, input=with_statement(statement), cwd=folder, text=True, capture_output=True)
    assert done.returncode and ADVICE in done.stderr
    ptx, log = nvrtc(with_statement(statement), {"gpudesc.h": c_header()}, "-DDEVICE=__device__")
    assert ptx is None and ADVICE in log


def test_nvcc_refuses_a_wgmma_swizzle_in_a_tcgen05_descriptor(folder):
    (folder / "k.cu").write_text(with_statement(MIX_UPS[0]))
    command = [cuda_tool("nvcc"), "-ccbin", program("g++"), "-DDEVICE=__device__", "-ptx", "k.cu"]
    done = subprocess.run(command, cwd=folder, text=True, capture_output=True)
    assert done.returncode and ADVICE in done.stderr


@pytest.mark.parametrize("includes", ["gpudesc.h", "cuda/std/cstdint gpudesc.h", "gpudesc.h cuda/std/cstdint"])
def test_nvrtc_compiles_it_to_the_right_values(includes):
    kernel = """extern "C" __global__ void k(uint32_t tmem, uint64_t* out) {
      __shared__ gpudesc_smem kept;
      gpudesc_smem d = gpudesc_smem_defaults(GPUDESC_SM_100A);
      d.start_address = 1024; d.leading_byte_offset = 16; d.stride_byte_offset = 1024;
      d.swizzle = GPUDESC_SMEM_SWIZZLE_128B;
      gpudesc_idesc i = gpudesc_idesc_defaults(GPUDESC_SM_100A, GPUDESC_KIND_F16);
      i.a_type = i.b_type = GPUDESC_TYPE_BF16; i.m = 128; i.n = 256;
      asm volatile("tcgen05.mma.cta_group::1.kind::f16 [%0], %1, %1, %2, 1;"
                   :: "r"(tmem), "l"(gpudesc_smem_pack(d)), "r"(gpudesc_idesc_pack(i)));
      kept = d;
      *out = usual(tmem, kept.swizzle, *out);
    }"""
    source = "".join(f'#include "{name}"\n' for name in includes.split()) + USUAL + kernel
    options = ["-arch=compute_100a", "-DDEVICE=__device__"]
    if "cuda/" in includes:
        options.append(f"-I{wheel_path('nvidia-cuda-cccl', 'nvidia/cu13/include/cccl')}")
    ptx, log = nvrtc(source, {"gpudesc.h": c_header()}, *options)
    assert log == ""
    # The PTX ends with NVRTC's NUL.
    (mma,) = scan(ptx).instructions
    assert [mma.operands[name][0].value for name in ("a", "idesc")] == [0x4000404000010040, 0x08400490]


def test_the_numbers_that_programs_may_have_stored():
    for prefix, members, last in (
        ("", Target, "SM_121F 20"),
        ("KIND_", Kind, "MXF4NVF4 8"),
        ("TYPE_", ElementType, "UE5M3 17"),
    ):
        assert f"#define GPUDESC_{prefix}{next(iter(members)).upper()} 1u" in c_header()
        assert f"#define GPUDESC_{prefix}{last}u" in c_header()
