"""Every layout puts each field where an independent codec, typed from the ISA's tables, does."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

import gpudesc
from gpudesc.export import json_tables
from gpudesc.testing import descriptors
from tests.boundaries.codec import CODECS

# Kinds that some targets lack: there a value can be read, but none can be built.
ONLY_ON = {"i8": {"sm_100a", "sm_110a"}, "ti16": {"sm_107a", "sm_107f"}}


def layouts(*, buildable=False):
    """Each format under each kind, with each group of targets that gpudesc treats alike."""
    for format in json_tables()["formats"]:
        for layout in format["layouts"]:
            kind, targets = layout["kind"], layout["targets"]
            if buildable and kind in ONLY_ON and ONLY_ON[kind].isdisjoint(targets):
                continue
            name = "-".join(filter(None, [format["format"], kind, targets[0]]))
            yield pytest.param(format["format"], getattr(gpudesc, format["class"]), kind, targets, id=name)


def test_the_codec_has_every_format_and_kind():
    assert {(layout.values[0], layout.values[2]) for layout in layouts()} == CODECS.keys()


@pytest.mark.parametrize(("format", "cls", "kind", "targets"), list(layouts()))
@given(st.data())
def test_any_bits_read_as_the_codec_reads_them(format, cls, kind, targets, data):
    codec, target = CODECS[format, kind], data.draw(st.sampled_from(targets))
    size = codec.width // 8
    parts = codec.split(int.from_bytes(data.draw(st.binary(min_size=size, max_size=size))))
    # Nearly all random values have a reserved bit set, so keep at most one reserved part.
    reserved = [part for part in parts if codec.is_reserved(part, target)]
    kept = data.draw(st.sampled_from([None, *reserved]))
    parts |= {part: 0 for part in reserved if part != kept}
    value = codec.join(parts)

    reading = gpudesc.decode(value.to_bytes(size, "little"), format, kind, target=target)[0]

    expected = codec.decode(value, target)
    broken = {finding.rule for finding in reading.findings}
    assert (f"{format}.version" in broken) == (expected.pop("version", 1) != 1)
    assert (f"{format}.reserved" in broken) == bool(parts.get(kept))
    assert {name: reading.fields[name] for name in expected} == expected


@pytest.mark.parametrize(("format", "cls", "kind", "targets"), list(layouts(buildable=True)))
@given(st.data())
def test_legal_fields_pack_as_the_codec_packs_them(format, cls, kind, targets, data):
    codec, of_kind = CODECS[format, kind], {"kind": kind} if kind else {}
    descriptor = data.draw(descriptors(cls, target=targets, **of_kind))
    fields = {name: 1 if name == "version" else getattr(descriptor, name) for name in codec.fields}

    value = codec.encode(fields)

    assert descriptor.pack() == value
    assert cls.unpack(value, target=descriptor.target, **of_kind) == descriptor
