import pytest
from hypothesis import given
from hypothesis import strategies as st

from gpudesc import DescriptorError, SmemDescriptor, decode, decode_lines, diff
from tests.support import load, refusal, rules_of

SMEM = 0x4000404000010040


@pytest.mark.parametrize("case", load("constants.json"), ids=lambda case: case["value"])
def test_values_from_public_code(case):
    reading = next(reading for reading in decode(case["value"]) if reading.kind == case.get("kind"))
    assert reading.format == case["format"]
    assert case["fields"].items() <= reading.fields.items()
    assert {finding.severity for finding in reading.findings} <= {"note"}
    assert reading.to_descriptor().pack() == int(case["value"], 16)


@pytest.mark.parametrize(
    ("value", "options", "legal", "words"),
    [
        ("0x4000004000010000", {"format": "smem"}, False, "wgmma descriptor; for tcgen05 use 0x4000404000010000"),
        ("0x4000004000010000", {"target": "sm_100a"}, False, "0x4000404000010000"),
        ("0x4000404000010000", {"target": "sm_90a"}, False, "for wgmma use 0x4000004000010000"),
        ("0x6000404000010040", {}, False, "code 6 for 32B"),
        ("0x60004040", {}, False, "high word 0xc0004040"),
        ("0x0200404000010040", {}, False, "shifted by 56"),
        ("0x1000404000010040", {}, False, "0x4000404000010040"),
        ("0x2000004000010040", {}, False, "0x4000004000010040"),
        ("0x0001004040004040", {}, False, "swapped: 0x4000404000010040"),
        ("0x0000004040004040", {}, False, "swapped: 0x4000404000000040"),
        ("0x0001004040000040", {}, False, "swapped: 0x4000004000010040"),
        ("0x4000404000018000", {}, False, "not divided by 16"),
        ("0x4000c00000010040", {}, False, "not divided by 16"),
        ("0x4010404000010040", {}, False, "legal on sm_103a"),
        ("0x88c00480", {}, False, "legal on sm_103a, sm_103f and sm_107a"),
        ("0x08800490", {}, False, "N=512 would overflow"),
        ("0x08400498", {}, False, "saturate"),
        ("0x08800010", {"kind": "f16"}, False, "N=512"),
        ("0x08100490", {"kind": "tf32"}, False, "legal with kind f16"),
        ("0x10400010", {"cta_group": 1}, False, "m is 256"),
        ("0x0820049000000000", {}, False, "--as idesc"),
        ("0xC000000800080000", {}, True, "128B only in a tensor map"),
        ("0x2000404000010040", {}, True, "For 128B use 0x4000404000010040"),
        ("0x8000404000010040", {}, True, "shifted by 62"),
        ("0x4000440000100400", {}, True, "use 0x4000404000010400"),
        ("0x4000400100400040", {}, True, "the two are swapped"),
        ("4000404000010040", {}, True, "read as hexadecimal"),
        ("67242256", {}, True, "read as decimal"),
    ],
)
def test_usual_mistakes_are_named(value, options, legal, words):
    reading = decode(value, **options)[0]
    assert reading.legal == legal
    assert words in "\n".join(map(str, reading.findings))


def test_every_legal_kind_is_listed():
    assert [reading.kind for reading in decode("0x08C00480")] == ["mxf4", "mxf4nvf4", "mxf8f6f4"]
    assert decode(0x08400490)[0].summary == "bf16 x bf16 -> f32, 128x256x16, both K-major"


@pytest.mark.parametrize("value", ["0x00000010", "0x00400010", "0", "138413208", "0x08400450", "0xffffffff"])
def test_no_far_fetched_reading_hides_a_bad_idesc(value):
    (reading,) = decode(value)
    assert (reading.format, reading.legal) == ("idesc", False)


@pytest.mark.parametrize(
    ("text", "options", "format", "mask"),
    [
        ("0x0000000000010040", {}, "wgmma", 2**64 - 1),
        ("0x40000040", {}, "wgmma", 0xFFFFFFFF << 32),
        ("0x4008", {}, "smem", 0xFFFFFFFF << 32),
        ("-2147467232", {}, "smem", 0xFFFFFFFF << 32),
        ("0x10040", {"format": "smem"}, "smem", 0xFFFFFFFF),
        ("desc_lo = 0x10040", {}, "smem", 0xFFFFFFFF),
        ("0x00200040", {"format": "TMEM"}, "tmem", 0xFFFFFFFF),
    ],
)
def test_words_and_wholes(text, options, format, mask):
    (reading,) = decode(text, **options)
    assert (reading.format, reading.known_mask, reading.legal) == (format, mask, True)


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff0x4000404000010040\r\n",
        "\xa00x4000404000010040\u200b",
        "\x1b[32m0x4000404000010040\x1b[0m",
        "0x4000 4040 0001 0040",
        "40004040`00010040",
        "4,611,756,662,049,538,112",
        "40 00 01 00 40 40 00 40",
        "<i32 65600, i32 1073758272>",
        "mov.b64 %rd1, {65600, 1073758272};",
        "mov.u64 %rd7, 4611756662049538112;",
        "desc_lo: 0x00010040, desc_hi: 0x40004040",
        "lo=00010040 hi=40004040",
        "np.uint64(4611756662049538112)",
        "constexpr uint64_t kDesc = 0x4000404000010040ULL;  // 128B",
        '{"desc": "0x4000404000010040", "step": 3}',
        "0x7fffe0 <d>: 65600 1073758272",
    ],
)
def test_more_spellings(text):
    assert decode(text)[0].value == SMEM


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("0x14000404000010040", "exceeds 64 bits"),
        ("9" * 5000, "exceeds 64 bits"),
        ("-9223372036854775809", "exceeds 64 bits"),
        ("", "no number"),
        ("hello", "no number"),
        ("1.5", "no number"),
        ("0x4000zz", "not a well-formed number"),
        ("0x08400490 0x08400491", "2 values"),
        ("1" * (2**20 + 1), "1 MiB"),
    ],
    ids=lambda value: value[:20],
)
def test_unreadable_text(text, words):
    assert words in str(refusal(decode, text))


def test_a_log_yields_descriptors_and_nothing_else():
    log = """
    2026-01-05 12:00:01.123456 [pid 41234] launch grid=(128,1,1) ptr=0x7f3a40000000 t=1767614401123456789
    commit 9fceb02d0ae598e95dc970b74767f19372d61af8, 134217728 bytes, mask=0xffffffff, at 0x00007ffc1a2b3c40
    [rank0] block 3: a_desc=0x4000404000010040 b_desc=0x6000404000010440 idesc=136316048
    GmmaDescriptor: 0x8000002000010440
      start_addr :  0x0440
      leading_off:  0x0001 (1)
    thread 0 saw 4000404000010042
    """
    values = [decoded.readings[0].value for decoded in decode_lines(log)]
    assert values == [SMEM, 0x6000404000010440, 0x08200490, 0x8000002000010440, SMEM + 2]


IDESC, BAD = ("idesc", True), ("idesc", False)


@pytest.mark.parametrize(
    ("line", "options", "expected"),
    [
        ("a=4000404000010040 i=08400498", {}, [("smem", True), BAD]),
        ("mma 1: 138413208", {"kind": "f16"}, [BAD]),
        ("idesc=0x0000000008400498 instr_desc=0x0840049000000000 idesc2=0x4010", {}, [BAD, IDESC, BAD]),
        ("desc_a=0x6000404000010040 idesc=0x08400490", {"kind": "f16"}, [("smem", False), IDESC]),
        ("desc_a=0x4000404000010040 desc_b=0x4000404000010040 desc_c=0", {}, [("smem", True), ("smem", True), BAD]),
        ("desc[12345] = 40004040:00014040", {}, [("smem", False)]),
        ("tma_desc=0x7ffd12345680 tmem_c=0x00000080 file descriptor 0", {}, []),
        ("commId 0x8f3c1d2e4a5b6c7d x 0x12F0000000000000 #0 0x0000000000401136 in main", {}, []),
        ("{0x08400490, 0x08200490}", {}, [IDESC, IDESC]),
        (b"0x08400490", {"target": "sm_90a"}, [BAD]),
    ],
)
def test_what_a_line_of_a_log_yields(line, options, expected):
    assert [
        (found.readings[0].format, found.readings[0].legal) for found in decode_lines([line], **options)
    ] == expected


def test_a_suggested_value_is_the_only_one_and_is_legal():
    assert decode(SMEM, target="sm_90a")[0].findings[0].hint.endswith("for wgmma use 0x4000004000010040.")


@given(st.integers(0, 2**64 - 1), st.sampled_from([None, "smem", "wgmma", "zero-column-mask"]))
def test_any_value_decodes_and_agrees_with_unpack(value, format):
    reading = decode(f"0x{value:016x}", format)[0]
    assert reading.value == value
    if not reading.legal:
        assert rules_of(refusal(reading.to_descriptor).findings) == rules_of(reading.findings)


@given(st.text("0123456789abfx-_ ={},:hilo<>$'u\t", max_size=40))
def test_any_text_reads_or_is_refused(text):
    try:
        assert decode(text)
    except DescriptorError as error:
        assert rules_of(error.findings) == {"input.syntax"}


def test_changing_a_reading_does_not_change_the_next():
    decode(SMEM)[0].fields.clear()
    assert decode(SMEM)[0].fields["swizzle"] == "128B"


def test_diff():
    a = SmemDescriptor.unpack(SMEM)
    assert [change.text for change in diff(a, a.advance(32))] == ["start_address +32 bytes (1024 -> 1056)"]
    assert diff(a, SMEM) == ()
    assert [change.field for change in diff(a, a.to_wgmma())] == ["format"]
    assert [change.text for change in diff(SMEM, SMEM | 1 << 61 | 1 << 55)] == [
        "swizzle 128B -> code 3",
        "reserved bit 55 set",
    ]
    assert [change.field for change in diff("0x08400490", "0x08210490")] == ["transpose_b", "n"]
    assert "--as" in str(refusal(diff, SMEM, 0x08400490))


def test_notebook_display_labels_every_field():
    html = SmemDescriptor.unpack(SMEM)._repr_html_()
    assert all(f"{name} [" in html for name in ("start_address", "stride_byte_offset", "version", "swizzle"))
    assert "-&gt; f32" in decode(0x08400490)[0]._repr_html_()
