"""Split fields, wide ranges and a format of 1,024 bits, through Python, NumPy and C."""

import random

import attrs
import numpy as np
import pytest

from gpudesc import DescriptorError, Target
from gpudesc.bits.columns import illegal, pack_columns, unpack_columns
from gpudesc.bits.diagnosis import diagnose
from gpudesc.bits.general import encode_strictly
from gpudesc.bits.known import KnownBits
from gpudesc.bits.plan import plan_of
from gpudesc.bits.python_steps import PythonSource, packing, unpacking
from gpudesc.export.c import header_of
from gpudesc.findings import raise_errors
from tests.bits.made_up import RANGED, SPLIT, WIDE
from tests.oracles.compilers import call, program
from tests.support import refusal

each_format = pytest.mark.parametrize("made_up", [SPLIT, RANGED, WIDE], ids=lambda made_up: made_up.form.name)


def rows_of(made_up):
    generator = random.Random(0)
    return [{name: generator.choice(values) for name, values in made_up.values.items()} for _ in range(400)]


def values_of(made_up):
    """Legal values, and each bit flipped in one of them, with the fields of those that are legal."""
    legal = [value for row in rows_of(made_up) if (value := made_up.pack(**row)) is not None]
    flipped = [legal[bit % len(legal)] ^ 1 << bit for bit in range(made_up.form.width)]
    fields = {value: made_up.unpack(value) for value in legal + flipped}
    return {value: row if made_up.pack(**row) == value else None for value, row in fields.items()}


def words_of(value, form):
    return [value >> start & 2**64 - 1 for start in range(0, form.width, 64)]


def attempt(function, *arguments, **keywords):
    try:
        return function(*arguments, **keywords)
    except DescriptorError:
        return None


def encode(form, **values):
    layout = form.layout()
    defaults = {name: field.meaning(field.default_code(layout.target, None)) for name, field in layout.fields.items()}
    return encode_strictly(form, layout, defaults | values)


def decode(form, value):
    known = KnownBits.exactly(value, form.width)
    raise_errors(diagnose(form, form.layout(), known, {}))
    return form.layout().read(known)


def generated(form, target=None):
    """An encoder and a decoder from the generated statements alone. Each gives None where those decline."""
    plan, source = plan_of(form.layout(target)), PythonSource()
    keywords = [f"{name}={source.name(attrs.NOTHING)}" for name in plan.slots]
    fields = ", ".join(f"{name}={name}" for name in plan.slots)
    return (
        source.function("encoder", keywords, source.attempt([*packing(plan, source, plan.slots), "return _packed"])),
        source.function("decoder", ["_packed"], source.attempt([*unpacking(plan, source), f"return dict({fields})"])),
    )


@each_format
def test_python(made_up):
    form = made_up.form
    quick_encode, quick_decode = generated(form)
    for row in rows_of(made_up):
        numpy_row = {name: np.array(value)[()] for name, value in row.items()}
        flags = {name: bool(value) for name, value in row.items() if form.field(name).is_flag and value < 2}
        assert attempt(encode, form, **numpy_row) == quick_encode(**row | flags) == made_up.pack(**row)
    for value, row in values_of(made_up).items():
        assert attempt(decode, form, value) == quick_decode(value) == row


@each_format
def test_numpy(made_up):
    form, rows = made_up.form, rows_of(made_up)
    plan = plan_of(form.layout())
    columns = {name: np.array([row[name] for row in rows], "u8" if name == "address" else "i8") for name in rows[0]}
    words, refused = pack_columns(plan, columns, len(rows))
    for row, packed, is_refused in zip(rows, words.T.tolist(), refused, strict=True):
        expected = made_up.pack(**row)
        assert is_refused if expected is None else not is_refused and packed == words_of(expected, form)
    values = values_of(made_up)
    words = np.array([words_of(value, form) for value in values], np.uint64).T
    marks = illegal(plan, words, {})
    assert marks.tolist() == [row is None for row in values.values()]
    for name, column in unpack_columns(plan, words[:, ~marks]).items():
        assert column.tolist() == [row[name] for row in values.values() if row]


def c_driver(form):
    """Reads `0 words...` to validate and unpack, and `1 fields...` to pack."""
    words = [f"v.word[{index}]" for index in range(form.width // 64)] if form.width > 64 else ["v"]
    members = [f"d.{name}" for name in form.declarations]

    def reads(places):
        return "".join(f"{place} = (__typeof__({place}))next();" for place in places)

    def shows(places):
        return "".join(f'printf(" %llu", (unsigned long long){place});' for place in places)

    return f"""{header_of({"x": form})}
    #include <stdio.h>
    static unsigned long long next(void) {{ unsigned long long n = 0; return scanf("%llu", &n) == 1 ? n : 9; }}
    int main(void) {{
        unsigned long long mode;
        while ((mode = next()) != 9) {{
            gpudesc_x d = gpudesc_x_defaults(GPUDESC_SM_100A);
            __typeof__(gpudesc_x_pack(d)) v = gpudesc_x_pack(d);
            if (mode) {{
                if (mode == 1) {{ {reads(members)} }}
                v = gpudesc_x_pack(d);
                printf("%d", gpudesc_x_accepts(d)); {shows(words)}
            }} else {{
                {reads(words)}
                d = gpudesc_x_unpack(GPUDESC_SM_100A, v);
                printf("%d", gpudesc_x_valid(GPUDESC_SM_100A, v)); {shows(members)}
            }}
            puts("");
        }}
        return 0;
    }}
    """


@pytest.mark.oracle
@each_format
@pytest.mark.parametrize(("compiler", "language", "standard"), [("gcc", "c", "c99"), ("g++", "c++", "c++17")])
def test_c(made_up, tmp_path, compiler, language, standard):
    form = made_up.form
    options = [f"-std={standard}", "-Wall", "-Wextra", "-Wconversion", "-pedantic", "-Werror", "-x", language]
    call([program(compiler), *options, "-", "-o", "main"], input=c_driver(form), cwd=tmp_path)
    cases = [([2], [1, *words_of(encode(form), form)])]
    for row in rows_of(made_up):
        # A member of 32 bits cannot be given more.
        if all(abs(value) < 2**32 or form.field(name).largest >= 2**32 for name, value in row.items()):
            packed = made_up.pack(**row)
            cases.append(([1, *row.values()], [0] if packed is None else [1, *words_of(packed, form)]))
    for value, row in values_of(made_up).items():
        cases.append(([0, *words_of(value, form)], [1, *row.values()] if row else [0]))
    output = call([tmp_path / "main"], input="\n".join(" ".join(map(str, line)) for line, _ in cases))
    for (line, expected), printed in zip(cases, output.splitlines(), strict=True):
        assert [int(word) for word in printed.split()][: len(expected)] == expected, line


@pytest.mark.parametrize(("target", "packed"), [(Target.SM_100A, 0x007), (Target.SM_107A, 0xF0F)])
def test_defaults_are_settled_for_the_target(target, packed):
    assert generated(SPLIT.form, target)[0]() == packed
    assert pack_columns(plan_of(SPLIT.form.layout(target)), {}, 1)[0].tolist() == [[packed]]


def test_messages_spell_a_wide_range_without_listing_it():
    (finding,) = refusal(encode, RANGED.form, count=2**31).findings
    assert finding.message == "count is 2147483648, must be 1000 to 2999999992 in steps of 24"
    assert finding.hint == "The nearest is 2147483656."
    assert "must be 1000 to 2999999992 in steps of 24" in str(refusal(encode, RANGED.form, count=2**32))
    assert "dim is 0, must be 1 to 4294967296" in str(refusal(encode, WIDE.form, dim=0))
    assert "reserved bit 700 is set" in str(refusal(decode, WIDE.form, 1 << 700))
