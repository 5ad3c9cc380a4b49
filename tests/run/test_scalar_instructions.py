"""Every form of each scalar instruction against the ISA's semantics, on edge values."""

import math
import zlib

import numpy as np
import pytest
from hypothesis import settings

from tests.run import exact_floats as exact
from tests.run.scalar_semantics import FORMS, field, is_float, width
from tests.run.scalar_support import FLOATS, assembled, edge_floats, edge_integers, run_cleanly

pytestmark = pytest.mark.oracle

# A group of forms shares this many cases, so that a small group is tried harder.
CASES = 30 * settings.default.max_examples
MOST_SOURCES, MOST_RESULTS = 4, 2

KERNEL = """
.entry k(.param .u64 sources, .param .u64 results, .param .u32 rows) {{
  .reg .pred %more, %o1_<6>;
  .reg .b8 %o8_<6>;
  .reg .b16 %o16_<6>;
  .reg .b32 %o32_<6>, %row, %rows, %threads, %flag;
  .reg .b64 %o64_<6>, %in, %out;
  mov.u32 %row, %tid.x;
  mov.u32 %threads, %ntid.x;
  ld.param.u32 %rows, [rows];
next:
  ld.param.u64 %in, [sources];
  ld.param.u64 %out, [results];
  mad.wide.u32 %in, %row, {source_bytes}, %in;
  mad.wide.u32 %out, %row, {result_bytes}, %out;
  {body}
  add.u32 %row, %row, %threads;
  setp.lt.u32 %more, %row, %rows;
  @%more bra next;
}}"""


def statements_of(form, number):
    registers = [f"%o{width(name)}_{place}" for place, name in enumerate([*form.results, *form.sources])]
    for place, (name, register) in enumerate(zip(form.sources, registers[len(form.results) :], strict=True)):
        address = f"[%in+{8 * (number * MOST_SOURCES + place)}]"
        if name == "pred":
            yield f"ld.global.b32 %flag, {address}; setp.ne.b32 {register}, %flag, 0;"
        else:
            yield f"ld.global.b{width(name)} {register}, {address};"
    yield (form.template or "{op} {all};").format(
        *registers, op=form.opcode, all=", ".join(registers), last=registers[-1]
    )
    for place, (name, register) in enumerate(zip(form.results, registers, strict=False)):
        address = f"[%out+{8 * (number * MOST_RESULTS + place)}]"
        if name == "pred":
            yield f"selp.b32 %flag, 1, 0, {register}; st.global.b32 {address}, %flag;"
        else:
            yield f"st.global.b{width(name)} {address}, {register};"


def kernel_of(group):
    body = "\n  ".join(line for number, form in enumerate(group) for line in statements_of(form, number))
    sizes = {"source_bytes": 8 * MOST_SOURCES * len(group), "result_bytes": 8 * MOST_RESULTS * len(group)}
    return assembled(KERNEL.format(body=body, **sizes))


def drawn(name, count, rng):
    if name.endswith("x2"):
        return drawn(name[:-2], count, rng) | drawn(name[:-2], count, rng) << width(name[:-2])
    if name in FLOATS:
        return np.array(edge_floats(name, count, rng), np.uint64)
    if is_float(name):
        return rng.integers(64 if name in ("e2m3", "e3m2") else 1 << width(name), size=count, dtype=np.uint64)
    return np.array(edge_integers(width(name), count, rng), np.uint64)


def sources_for(group, rows, rng):
    """In every eighth row, the sources of one type are equal but for their top and bottom bits."""
    table = np.zeros((rows, len(group), MOST_SOURCES), np.uint64)
    pools = {name: drawn(name, 8 * rows, rng) for name in sorted({name for form in group for name in form.sources})}
    for number, form in enumerate(group):
        for place, name in enumerate(form.sources):
            table[:, number, place] = rng.choice(pools[name], rows)
            if place and name == form.sources[0]:
                flips = np.array([0, 0, 1, 1 << width(name) - 1], np.uint64)
                table[::8, number, place] = table[::8, number, 0] ^ rng.choice(flips, len(table[::8]))
    return table


def values_of(bits, name):
    """A value for each element, the lowest first."""
    if name.endswith("x2"):
        return [values_of(field(bits, start, width(name) // 2), name[:-2])[0] for start in (0, width(name) // 2)]
    return [exact.decoded(bits, name) if is_float(name) else field(bits, 0, width(name), name[0] == "s")]


def wanted_of(form, row):
    """The values of the results' elements."""
    sources = [values_of(bits, name) for bits, name in zip(row, form.sources, strict=False)]
    if not form.results[0].endswith("x2"):
        results = form.reference(form.opcode, *(value for (value,) in sources))
        return results if isinstance(results, tuple) else [results]
    if len(sources[0]) == 1:
        # Of two sources, the first goes into the high half.
        sources[:2] = [sources[1] + sources[0]]
    return [form.reference(form.opcode, *(values[half] for values in sources)) for half in (0, -1)]


def agrees(found, wanted, name):
    if not is_float(name):
        return (found - wanted) % (1 << width(name.removesuffix("x2"))) == 0
    return math.isnan(found) if math.isnan(wanted) else found.hex() == float(wanted).hex()


def disagreements(group, sources, results):
    for number, form in enumerate(group):
        for row, found_bits in zip(sources[:, number].tolist(), results[:, number].tolist(), strict=True):
            found = [
                (x, name) for bits, name in zip(found_bits, form.results, strict=False) for x in values_of(bits, name)
            ]
            wanted = wanted_of(form, row)
            if not all(agrees(x, y, name) for (x, name), y in zip(found, wanted, strict=True)):
                given = [values_of(bits, name) for bits, name in zip(row, form.sources, strict=False)]
                yield f"{form.opcode} of {given} gives {[x for x, _ in found]}, not {wanted}"
                break


@pytest.mark.parametrize("name", FORMS)
def test_forms_compute_what_the_isa_says(name):
    """A value that all threads share takes other paths through NumPy, so one thread also does some rows alone."""
    group, rng = FORMS[name], np.random.default_rng(zlib.crc32(name.encode()))
    rows = max(CASES // len(group), CASES // 100)
    ptx, sources = kernel_of(group), sources_for(group, rows, rng)
    for threads, count in ((min(rows, 1024), rows), (1, rows // 4)):
        results = np.zeros((count, len(group), MOST_RESULTS), np.uint64)
        run_cleanly(ptx, [sources, results, count], block=threads, steps=10**9)
        assert list(disagreements(group, sources[:count], results)) == []
