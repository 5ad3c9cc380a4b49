"""Which slice of a tile a descriptor is, and the slip if it is none."""

import itertools

import attrs
import pytest

from gpudesc import SmemDescriptor, WgmmaDescriptor
from gpudesc.findings import InputError
from gpudesc.memory import Layout, Tile
from tests.support import refusal, rules_of

K_MAJOR = Tile(shape=(128, 128), type="bf16", major="k", address=1024)
MN_MAJOR = Tile(shape=(128, 64), type="bf16", major="mn", address=1024)
UNSWIZZLED = Tile(shape=(64, 32), type="bf16", major="k", swizzle="none", address=1024)
UNPLACED = Tile(shape=(128, 128), type="bf16", major="k")
HOPPER = Tile(shape=(128, 64), type="bf16", major="k", address=1024, target="sm_90a")


@pytest.mark.parametrize(
    ("tile", "value", "position"),
    [
        (K_MAJOR, 0x4000404000010040, (0, 0)),
        (K_MAJOR, "0x4000404000000246", (64, 48)),
        (K_MAJOR, 0x4000404000010442, (0, 80)),
        (K_MAJOR, SmemDescriptor(start_address=1056, stride_byte_offset=1024, swizzle="128B"), (0, 16)),
        (MN_MAJOR, 0x40004040020000C0, (0, 16)),
        (MN_MAJOR, 0x4000404000000340, (64, 32)),
        (UNSWIZZLED, 0x00004008004000C0, (0, 16)),
        (HOPPER, 0x4000004000010244, (64, 32)),
        # Operands A and B of triton_sm90_f16_128x128x32.ptx, with the start at 0.
        (Tile(shape=(128, 32), type="f16", major="k", target="sm_90a"), 0x8000002000000000, (0, 0)),
        (Tile(shape=(128, 32), type="f16", major="mn", target="sm_90a"), 0x4000004001000000, (0, 0)),
    ],
)
def test_a_slice_is_located(tile, value, position):
    assert (tile.locate(value), tile.check(value)) == (position, ())


@pytest.mark.parametrize(
    ("tile", "value", "fault", "slip"),
    [
        (K_MAJOR, 0x8000402000010040, "swizzle is 64B, must be 128B", "if the tile had swizzle 64B"),
        (K_MAJOR, 0x8000402000010040, "stride_byte_offset is 512, must be 1024", "suits swizzle 64B"),
        (K_MAJOR, 0x2000404000010040, "swizzle is 128B_atom32B", "Code 1 means 128B to wgmma"),
        (HOPPER, 0xC000004000010040, "swizzle is 32B, must be 128B", "Code 3 means 128B to a tensor map"),
        (K_MAJOR, 0x4000400100400040, "stride_byte_offset is 16, must be 1024", "swapped"),
        (K_MAJOR, 0x4000400000400040, "stride_byte_offset is 0, must be 1024", "swapped"),
        (MN_MAJOR, 0x4000420000400040, "leading_byte_offset is 1024, must be 8192", "swapped"),
        (K_MAJOR, 0x4000402000010040, "stride_byte_offset is 512, must be 1024", "halved"),
        (MN_MAJOR, 0x4000404004000040, "leading_byte_offset is 16384, must be 8192", "doubled"),
        (K_MAJOR, 0x4000440000010040, "stride_byte_offset is 16384", "not divided by 16"),
        (K_MAJOR, 0x4000400400010040, "stride_byte_offset is 64", "divided by 16 twice"),
        (K_MAJOR, 0x4000404000010041, "start_address is 1040", "16 bytes off"),
        (K_MAJOR, 0x4000404000010050, "start_address is 1280", "2 rows off the swizzle's period"),
        (K_MAJOR, 0x4000404000010048, "start_address is 1152", "next column of atoms. That slice starts at 17408"),
        (K_MAJOR, 0x400040400001024A, "start_address is 9376", "mn=64, k=80 was meant, the start ran past"),
        (UNSWIZZLED, 0x0000400800400042, "start_address is 1056", "That slice starts at 3072"),
        (K_MAJOR, 0x4000404000010060, "start_address is 1536", "32 bytes was not divided by 16"),
        (MN_MAJOR, 0x4000404002000840, "must lie in the tile", "2048 bytes was not divided by 16"),
        (MN_MAJOR, 0x4000404002000042, "start_address is 1056", "K runs across the rows"),
        (MN_MAJOR, 0x4000404002000080, "start_address is 2048", "k=8, and slices begin at multiples of 16"),
        (UNSWIZZLED, 0x0000400800400400, "start_address is 16384", "the address was not divided by 16"),
        (K_MAJOR, 0x4000404000010842, "from 1024 to 33791", "like tile at 33792"),
        (UNPLACED, 0x4000404000010842, "from 0 to 32767", "--address 33792, the slice at mn=0, k=16"),
        (UNPLACED, 0x4000404000010841, "from 0 to 32767", "perhaps 33792. The start is 16 bytes off"),
        (MN_MAJOR, 0x4000404000010042, "leading_byte_offset is 16", "mn=0, k=16 if the tile were K-major"),
        (UNSWIZZLED, 0x0000402000080040, "leading_byte_offset is 128, must be 1024", "were MN-major"),
        (K_MAJOR, 0x4000004000010040, "looks like a wgmma descriptor", "sm_90a, or write it as 0x4000404000010040"),
        (HOPPER, 0x4000404000010040, "looks like a tcgen05 descriptor", "sm_100a, or write it as 0x4000004000010040"),
        (K_MAJOR, WgmmaDescriptor(start_address=1024, swizzle="128B"), "looks like a wgmma", "stride_byte_offset is 0"),
    ],
)
def test_a_slip_is_named(tile, value, fault, slip):
    findings = tile.check(value)
    text = "\n".join(map(str, findings))
    assert (tile.locate(value), rules_of(findings)) == (None, {"tile.slice"})
    assert fault in text and slip in text


def test_a_slip_that_lands_on_another_slice_is_a_note():
    (note,) = K_MAJOR.check(0x4000404000010080)
    assert (K_MAJOR.locate(0x4000404000010080), note.severity) == ((8, 0), "note")
    assert "k=32 was meant" in note.hint
    assert "--address 1024" in UNPLACED.check(0x4000404000010040)[0].hint


def test_a_halved_lbo_is_not_put_down_to_the_major_ness():
    (finding,) = MN_MAJOR.check(0x4000404001000040)
    assert "halved" in finding.hint


def test_an_illegal_value_gets_its_own_findings_and_another_format_is_refused():
    assert rules_of(K_MAJOR.check(0x6000404000010040)) == {"smem.swizzle"}
    assert isinstance(refusal(K_MAJOR.check, 0x08400490), InputError)


@pytest.mark.parametrize("swizzle", ["none", "32B", "128B"])
@pytest.mark.parametrize(("major", "shape"), [("k", (16, 64)), ("mn", (128, 32))])
def test_a_descriptor_is_a_slice_exactly_if_it_reads_the_same_bytes(major, shape, swizzle):
    """The addresses are those of `Layout`, which are compared with CuTe's."""
    tile = Tile(shape=shape, type="f16", major=major, swizzle=swizzle, address=1024)
    last_mn = shape[0] - (8 if major == "k" or swizzle == "none" else {"32B": 16, "128B": 64}[swizzle])
    changes = [{name: 48} for name in ("leading_byte_offset", "stride_byte_offset")]
    changes += [{"base_offset": 1}, {"base_offset": 2}, {"swizzle": "64B"}, {}]
    for mn, k, change in itertools.product([0, last_mn], [0, 16], changes):
        right = tile.descriptor(mn=mn, k=k)
        changed = attrs.evolve(right, **change)
        is_same = Layout(right, type="f16", major=major, shape=(shape[0] - mn, 16)).reads_same_bytes(changed)
        assert tile.locate(changed) == ((mn, k) if is_same else None), change
