"""Listings written by hand: each format, and each trap of machine code."""

import random

import pytest

from gpudesc.scan import scan
from gpudesc.scan.frontends.sass.module import SassModule
from gpudesc.scan.values.affine.addresses import stages_of
from gpudesc.scan.values.facts import Facts
from tests.scan.kernels import GOOD, IDESC, only, ptx, verdict

BAD_IDESC = IDESC | 8  # Saturates, which kind f16 cannot.
SATURATES = {("error", "idesc.saturate")}
MMA = "UTCHMMA gdesc[UR4], gdesc[UR4], tmem[UR8], tmem[UR10], idesc[UR11], UPT"
DESCRIPTOR = f"UMOV UR4, {GOOD & 0xFFFFFFFF:#x}; UMOV UR5, {GOOD >> 32:#x}"
FROM_SMEM = """S2UR UR6, SR_CgaCtaId; UMOV UR4, 0x400; ULEA UR4, UR6, UR4, 0x18; USHF.R.U32.HI UR4, URZ, 0x4, UR4;
    ULOP3.LUT UR4, UR4, 0x3fc0, URZ, 0xc0, !UPT; ULOP3.LUT UR4, UR4, 0x10000, URZ, 0xfc, !UPT; UMOV UR5, 0x40004040"""
CHOICE = "S2R R0, SR_TID.X; ISETP.NE.AND P0, PT, R0, RZ, PT; ISETP.GT.AND P1, PT, R0, 0x5, PT"


def lines(code):
    """Statements between semicolons as lines of nvdisasm. A label or a comment is a statement too."""
    found, offset = [], 0
    for statement in filter(None, map(str.strip, code.split(";"))):
        if statement.endswith(":") or statement.startswith("//"):
            found.append(statement)
        else:
            found.append(f"        /*{offset:04x}*/                   {statement} ;")
            offset += 16
    return "\n".join(found) + "\n"


def listing(code, header="\t.target\tsm_100a", name="k", after=""):
    body = lines(f"LDC R1, c[0x0][0x37c]; {code}; EXIT; {after}; .L_end:; BRA `(.L_end); NOP")
    return f'{header}\n\t.section\t.text.{name},"ax",@progbits\n{name}:\n.text.{name}:\n{body}'


def dumped(code, name="k", target="sm_100a"):
    """As cuobjdump prints it."""
    body = lines(f"LDC R1, c[0x0][0x37c]; {code}; EXIT")
    end = 16 * body.count("\n")
    body += f"        /*{end:04x}*/                   BRA {end:#x};\n"
    with_codes = body.replace(";\n", ";   /* 0x000000000000794d */\n          /* 0x000fea0003800000 */\n")
    return f"\nFatbin elf code:\n====\narch = {target}\n\n\tcode for {target}\n\t\tFunction : {name}\n{with_codes}"


def idescs(code, **options):
    """The values that the one MMA's idesc may have, with None for one that is not wholly known."""
    readings = only(listing(f"{DESCRIPTOR}; {code}", **options)).operands["idesc"]
    return {reading.value if reading.known_mask == 0xFFFFFFFF else None for reading in readings}


def function_in(text):
    (function,) = SassModule(text).functions()
    return function


# Formats


def test_nvdisasm_gives_the_offset_the_line_and_the_start_address():
    text = listing(f"{FROM_SMEM}; UMOV UR11, {BAD_IDESC:#x}; {MMA}")
    mma = only(text)
    assert (mma.function, mma.offset, mma.opcode) == ("k", 0x90, "tcgen05.mma.cta_group::1.kind::f16")
    assert "UTCHMMA" in text.split("\n")[mma.line - 1]
    assert [reading.value for reading in mma.operands["a"]] == [GOOD]
    assert verdict(mma) == SATURATES


@pytest.mark.parametrize(
    ("comments", "source", "inlined_at"),
    [
        ('//## File "k.cu", line 7', "k.cu:7", ()),
        (
            '//## File "old.cu", line 1; NOP; //## File "a.h", line 3 inlined at "b.h", line 5;'
            '//## File "b.h", line 5 inlined at "k.cu", line 7; //## File "k.cu", line 7; NOP',
            "a.h:3",
            ("b.h:5", "k.cu:7"),
        ),
        ("NOP", None, ()),
    ],
)
def test_source_lines(comments, source, inlined_at):
    mma = only(listing(f"{comments}; {MMA}"))
    assert (mma.source, mma.inlined_at) == (source, inlined_at)


def test_cuobjdump_with_several_targets_and_branches_by_offset():
    skips = f"{DESCRIPTOR}; UMOV UR11, {IDESC:#x}; @P0 BRA 0x60; UMOV UR11, {BAD_IDESC:#x}; {MMA}"
    hopper = "UMOV UR6, 0x10040; UMOV UR7, 0x40000040; HGMMA.64x8x16.F32 R24, R4, gdesc[UR4], R24, gsb0"
    text = dumped(skips, "one") + dumped("NOP", "idle") + dumped(hopper, "two", "sm_90a")
    assert [(each.name, each.target) for each in SassModule(text).functions()] == [
        ("one", "sm_100a"),
        ("idle", "sm_100a"),
        ("two", "sm_90a"),
    ]
    first, second = scan(text).instructions
    assert (len(first.operands["idesc"]), verdict(first)) == (2, SATURATES)
    assert (second.opcode, second.unknown) == ("wgmma.mma_async.sync.aligned.m64n8k16.f32.f16.f16", {})


def test_a_relocation_is_not_known():
    for text in (dumped(f"UMOV UR11, 0x0; {MMA}"), listing(f"UMOV UR11, `(table); {MMA}")):
        assert "linker" in only(text).unknown["idesc"]
    assert idescs(f"UMOV UR11, 0x0; {MMA}") == {0}


@pytest.mark.parametrize("header", ["", "Dump of assembler code for function k(float*):\n"])
def test_a_fragment_from_cuda_gdb(header):
    mma = only(f"""{header}   0x00007fffe3a5d100 <+256>:\tUMOV UR11, {BAD_IDESC:#x}
   0x00007fffe3a5d110 <_Z1kPf+272>:\t@P0 BRA 0x900
=> 0x00007fffe3a5d120 <+288>:\tNOP
*> 0x00007fffe3a5d130 <+304>:\t{MMA.replace(", ", ",")}
End of assembler dump.""")
    assert (mma.function, mma.offset, mma.line) == ("k(float*)" if header else "", 0x130, 5 if header else 4)
    assert (verdict(mma), set(mma.unknown)) == (SATURATES, {"a", "b"})


@pytest.mark.parametrize(
    ("header", "target"),
    [
        (".target sm_100", "sm_100f"),
        (".target sm_103a", "sm_103a"),
        (".target sm_90", "sm_90"),
        ('.headerflags @"EF_CUDA_ACCELERATORS EF_CUDA_SM90 EF_CUDA_VIRTUAL_SM(EF_CUDA_SM90)"', "sm_90a"),
        ("//## gpudesc target sm_103f\n.target sm_103", "sm_103f"),
        ('//## gpudesc target sm_100f\n.headerflags @"EF_CUDA_ACCELERATORS EF_CUDA_SM100"', "sm_100f"),
        (".target sm_100a\n//## gpudesc target sm_110f", "sm_110f"),
        ("", None),
    ],
)
def test_targets(header, target):
    assert function_in(listing(MMA, header)).target == target


@pytest.mark.parametrize(
    ("header", "code", "target"),
    [
        (".target sm_90", "HGMMA.64x8x16.F32 R24, gdesc[UR4], RZ, !UPT, gsb0", "sm_90a"),
        (".target sm_100", MMA.replace("UTCHMMA", "UTCIMMA"), "sm_100a"),
        ("//## gpudesc target sm_100a\n.target sm_100", MMA, "sm_100a"),
    ],
)
def test_the_suffix_that_an_old_nvdisasm_drops_comes_back(header, code, target):
    assert function_in(listing(code, header)).target == target
    assert verdict(only(listing(code, header))) == set()


def test_a_sparse_wgmma_with_regoffset_reads_like_one_without():
    descriptors = "UMOV UR4, 0x10040; UMOV UR5, 0x40000040; UMOV UR6, 0x10440; UMOV UR7, 0x40000040"
    text = listing(f"{descriptors}; HGMMA.SP.64x8x32.F32 R24, gdesc[UR4], RZ, !UPT, R28, 0x0, gsb0", ".target sm_90a")
    mma = only(text.replace(".SP.", ".SP.REGOFFSET."))
    assert mma == only(text) and mma.operands["b"][0].value == 0x4000004000010440


def test_the_size_of_a_cluster_comes_from_a_comment():
    paired = MMA.replace("UTCHMMA", "UTCHMMA.2CTA")
    assert verdict(only(listing(f"//## gpudesc cluster 3; {paired}"))) == {("error", "kernel.cluster")}
    assert verdict(only(listing(f"//## gpudesc cluster 2; {paired}"))) == set()


def test_ptx_that_quotes_sass_is_ptx():
    assert only(ptx(f"// /*0010*/ {MMA}\ntcgen05.mma.cta_group::1.kind::f16 [t], a, b, i, p;")).offset is None


# What SASS has lost


@pytest.mark.parametrize(
    "through", ["UMOV UR11, {}", "MOV R2, {}; .L_1:; IADD3 R2, R2, RZ, RZ; @P0 BRA `(.L_1); R2UR UR11, R2"]
)
@pytest.mark.parametrize(
    ("idesc", "opcode"),
    [
        (IDESC, "tcgen05.mma.cta_group::1.kind::f16"),
        (0x08200910, "tcgen05.mma.cta_group::1.kind::tf32"),
        (IDESC | 4, "tcgen05.mma.sp.cta_group::1.kind::f16"),
    ],
)
def test_the_kind_and_sparsity_are_those_of_the_idesc(through, idesc, opcode):
    mma = only(listing(f"{DESCRIPTOR}; {through.format(hex(idesc))}; {MMA}"))
    assert (mma.opcode, verdict(mma), mma.unknown) == (opcode, set(), {})


def test_only_the_mmas_that_ptxas_invents_are_dropped():
    smallest = "HGMMA.64x8x16.F16 R88, gdesc[UR4], R88, !UPT, gsb0"
    zeros = "; ".join(f"UMOV UR{number}, URZ" for number in range(4, 8))
    code = f"HGMMA.64x8x16.F16 RZ, gdesc[URZ], RZ, !UPT, gsb0; {zeros}; {smallest}; {DESCRIPTOR}; {smallest}"
    assert only(listing(code, ".target sm_90a")).offset == 0x90


def test_a_new_modifier_is_counted_but_not_judged():
    mma = only(listing(f"UMOV UR11, {BAD_IDESC:#x}; {MMA.replace('UTCHMMA', 'UTCHMMA.NEW')}"))
    assert mma.unknown and not verdict(mma) and "UTCHMMA.NEW" in mma.findings[0].message


def test_what_is_unread_or_unseen_is_not_missed():
    code = f"{DESCRIPTOR}; UMOV UR11, {IDESC:#x}; UMOV UR8, URZ; {MMA}; UTCBAR [UR20], URZ"
    assert verdict(only(listing(code))) == {("error", "tmem.allocation")}
    for other in ("UTCATOMSWS.FIND_AND_SET.ALIGN UP0, UR30, UR31", "CALL.ABS.NOINC `(helper)"):
        assert verdict(only(listing(f"{other}; {code}"))) == set()
    assert verdict(only(lines(code))) == set()


# Guards

STALE, FRESH = f"UMOV UR11, {BAD_IDESC:#x}", f"UMOV UR11, {IDESC:#x}"
FROM_R2 = f"MOV R2, {IDESC:#x}"


@pytest.mark.parametrize(
    ("code", "values"),
    [
        (f"VOTEU.ANY UP0, P1; VOTEU.ANY UP1, P1; @UP0 {FRESH}; VOTEU.ALL UP0, P0; @UP1 {MMA}", {IDESC}),
        (f"{FROM_R2}; ELECT P2, URZ, PT; @P2 R2UR UR11, R2; {MMA}", {IDESC}),
        (
            f"{FROM_R2}; .L_1:; @P0 ELECT P2, URZ, PT; @P2 R2UR.BROADCAST UR11, R2; {MMA}; @P0 BRA.U.ANY `(.L_1)",
            {IDESC},
        ),
        (
            f"{FROM_R2}; ELECT P2, URZ, PT; P2R R3, PR, RZ, 0x4; ISETP.NE.AND P3, PT, R3, RZ, PT;"
            f"@P3 R2UR UR11, R2; {MMA}",
            {IDESC},
        ),
        (
            f"PLOP3.LUT P2, PT, P0, P1, PT, 0x80, 0x0; VOTEU.ANY UP0, P0; VOTEU.ANY UP1, P2; @UP0 {FRESH}; @UP1 {MMA}",
            {IDESC},
        ),
        (f"VOTEU.ANY UP0, P1; @UP0 {FRESH}; @!P1 BRA `(.L_1); {MMA}; .L_1:", {IDESC}),
        # Nothing tells that these guards go together, but the old value may be stale.
        (f"@UP2 {FRESH}; @UP3 {MMA}", {None}),
        (f"{FROM_R2}; @P1 R2UR UR11, R2; {MMA}", {None, IDESC}),
        # These are true choices.
        (f"@UP2 {FRESH}; {MMA}", {IDESC, BAD_IDESC}),
        (f"@UP2 {FRESH}; @!UP2 UMOV UR11, 0x8400010; @UP3 {MMA}", {IDESC, 0x8400010}),
    ],
)
def test_a_stale_register_is_no_value(code, values):
    assert idescs(f"{CHOICE}; {STALE}; {code}") == values


# Values


@pytest.mark.parametrize(
    ("code", "value"),
    [
        ("HFMA2 R2, -RZ, RZ, 0, 0.00011348724365234375", 0x770),
        ("HFMA2.MMA R2, -RZ, RZ, -0.0 , 1", 0x80003C00),
        ("HFMA2 R2, -RZ, RZ, 99999, 0", None),
        ("MOV R3, 0x11223344; MOV R4, 0x55667788; PRMT R2, R3, 0x654, R4", 0x44667788),
        ("MOV R3, 0x8001; PRMT R2, R3, 0x9910, RZ", 0xFFFF8001),
        ("MOV R3, -0x1; IADD3 R4, P2, R3, 0x2, RZ; IADD3.X R2, RZ, 0x7, RZ, P2, !PT", 8),
        ("MOV R3, 0x1; MOV R5, 0x2; IADD3 R4, P2, PT, RZ, -R3, RZ; IMAD.X R2, RZ, RZ, ~R5, P2", 0xFFFFFFFD),
        ("MOV R3, 0x5; STL [R1+0x8], R3; MOV R3, RZ; LDL R2, [R1+0x8]", 5),
        ("MOV R3, 0x5; STL [R1+0x8], R3; STL.U8 [R1+0x9], RZ; LDL R2, [R1+0x8]", None),
        ("MOV R3, 0x5; STL [R1+0x8], R3; MOV R7, R1; STL [R7+0x8], RZ; LDL R2, [R1+0x8]", None),
        ("MOV R2, 0x5; LDS.128 R0, [R8]", None),
        ("MOV R2, 0x5; LDS.64 R0, [R8]", 5),
        ("MOV R2, 0x5; LDTM.x4 R0, tmem[UR8]", None),
        ("MOV R2, 0x5; ATOMG.E.ADD.STRONG.GPU PT, R2, desc[UR8][R4.64], R7", None),
        ("ISETP.EQ.AND P3, PT, RZ, RZ, PT; R2P PR, R9, 0x7; SEL R2, 0x1, 0x2, P3", 1),
    ],
)
def test_what_instructions_compute_and_overwrite(code, value):
    assert idescs(f"{code}; R2UR UR11, R2; {MMA}") == {value}


def test_a_call_loses_only_what_its_subroutine_writes():
    def after_a_write_of(register):
        subroutine = f"$k$f:; UMOV {register}, 0x1; RET.REL.NODEC R2 `(k)"
        return idescs(f"{FRESH}; CALL.REL.NOINC `($k$f); {MMA}", after=subroutine)

    assert after_a_write_of("UR20") == {IDESC}
    assert after_a_write_of("UR11") == {None}


def test_an_indirect_jump_brings_unknown_values_unless_it_lists_its_targets():
    code = f"{FRESH}; BRX R4 -0x10 {{}}; .L_1:; {MMA}"
    assert idescs(code.format('(*"BRANCH_TARGETS .L_1"*)')) == {IDESC}
    assert idescs(code.format("")) == {None}


def test_the_copy_for_a_diverged_warp_is_dropped():
    slow = f".L_slow:; {MMA}; {STALE}; BRA `(.L_back)"
    assert idescs(f"{FRESH}; BRA.DIV UR20, `(.L_slow); .L_back:; {MMA}", after=slow) == {IDESC}


def test_a_descriptor_that_steps_in_two_registers_keeps_its_layout():
    step = "UIADD3 UR4, UP0, UPT, UR4, 0x2, URZ; UIADD3.X UR5, UPT, UPT, UR5, URZ, URZ, UP0, !UPT"
    mma = only(listing(f"{FROM_SMEM}; {FRESH}; .L_1:; {MMA}; {step}; @P0 BRA `(.L_1)"))
    assert (mma.unknown, verdict(mma)) == ({}, set())


def test_two_counters_for_one_ring_give_no_address_that_never_occurs():
    """ptxas makes `i * size - i / 3 * 3 * size` of `i % 3 * size`."""
    start = """UIMAD.WIDE.U32 UR24, UR20, -0x55555555, URZ; USHF.R.U32.HI UR24, URZ, 0x1, UR25;
        UIMAD UR4, UR24, -0x3000, UR21"""
    step = "UIADD3 UR20, UR20, 0x1, URZ; UIADD3 UR21, UR21, 0x1000, URZ; UISETP.NE.AND UP0, UPT, UR20, 0xc, UPT"
    code = f"{DESCRIPTOR}; {FRESH}; UMOV UR20, URZ; UMOV UR21, UR4; .L_1:; {start}; {MMA}; {step}; BRA.U UP0, `(.L_1)"
    mma = only(listing(code))
    assert (mma.unknown, verdict(mma)) == ({}, set())


def ring(stages, counter="UR20"):
    return (
        f"UIADD3 {counter}, {counter}, 0x1, URZ; UISETP.NE.AND UP1, UPT, {counter}, {stages:#x}, UPT;"
        f"USEL {counter}, {counter}, URZ, UP1"
    )


def test_a_ring_may_begin_at_a_stage_that_a_branch_chooses():
    first = "UMOV UR20, URZ; @P1 BRA `(.L_1); UMOV UR20, 0x1; .L_1:; UMOV UR21, UR4"
    loop = f".L_2:; ULEA UR4, UR20, UR21, 0xa; {MMA}; {ring(9)}; {ring(9)}; @P0 BRA `(.L_2)"
    function = function_in(listing(f"{DESCRIPTOR}; {FRESH}; {first}; {loop}"))
    (site,) = function.sites
    assert stages_of(Facts(None, function).affine.solve(site.lifted.operands["a"]).modulo(14)) == [(1024, 9)]


def test_a_ring_with_an_unknown_start_lies_at_its_first_stage():
    loop = f".L_1:; {'; '.join([ring(4)] * 8)}; ULEA UR4, UR20, UR21, 0xb; {MMA}; @P0 BRA `(.L_1)"
    code = f"{DESCRIPTOR}; {FRESH}; UMOV UR21, UR4; LDCU UR20, c[0x0][0x380]; {loop}"
    assert verdict(only(listing(code))) == set()


def test_an_unknown_value_in_a_loop_is_no_stage():
    loop = ".L_1:; UTMASTG.2D [UR24], [UR30]; @P1 BRA `(.L_2); LDCU UR24, c[0x0][0x380]; .L_2:; @P0 BRA `(.L_1)"
    assert verdict(only(listing(f"UMOV UR24, 0x400; {loop}"))) == set()


def test_a_long_chain_needs_no_deep_stack():
    assert idescs(
        f"{FRESH}; {'UIADD3 UR11, UR11, 0x1, URZ; ULOP3.LUT UR11, UR11, ~UR30, URZ, 0xf0, !UPT;' * 2000} {MMA}"
    ) == {IDESC + 2000}


# Damage

WHOLE = listing(
    f"{CHOICE}; {FROM_SMEM}; {STALE}; .L_1:; {FRESH}; @P0 BRA `(.L_2); UIADD3 UR4, UR4, 0x400, URZ; .L_2:; {MMA};"
    "SYNCS.ARRIVE.TRANS64 RZ, [UR20], R2; UTMALDG.2D [UR24], [UR30]; UBLKCP.S.G [UR24], [UR30], UR32;"
    "LDTM.x4 R4, tmem[UR8+0x4]; UTCCP.T.S tmem[UR8], gdesc[UR4]; UTCATOMSWS.AND URZ, UR33; CALL.REL.NOINC `($k$f)",
    after="$k$f:; RET.REL.NODEC R2 `(k)",
)


def test_a_truncated_listing_is_refused_and_blames_nothing():
    assert scan(WHOLE).findings == ()
    for end in range(WHOLE.index("R1,"), WHOLE.index("BRA `(.L_end)"), 7):
        report = scan(WHOLE[:end])
        assert "not complete" in report.problem.message
        assert not any(verdict(each) for each in report.instructions)


@pytest.mark.parametrize("spell", [listing, dumped])
def test_a_function_with_nothing_to_check_may_have_lost_its_mma(spell):
    whole = spell("NOP; BRA 0x30; UMOV UR4, 0x1; NOP", name="plain")
    assert scan(whole).problem is None
    assert all(scan(whole[:end]).problem for end in range(whole.rindex("BRA")))
    without_a_line = "".join(line for line in whole.splitlines(keepends=True) if "UMOV" not in line)
    assert "not complete" in scan(without_a_line + spell(MMA)).problem.message


def test_a_listing_without_functions_passes_only_with_its_end():
    start = '\t.target\tsm_100a\n\n\t.elftype\t@"ET_EXEC"\n'
    assert "has no function" in scan(start).problem.message
    assert scan(f"{start}\n//--------------------- SYMBOLS --------------------------\n").problem is None


def test_a_lost_or_garbled_line_leaves_no_stale_value():
    (line,) = (line for line in WHOLE.split("\n") if FRESH in line)
    for damaged in ("", line[:30], line.replace("UR11", "U R"), line.replace(", ", " "), line.replace("UMOV", "umov")):
        text = WHOLE.replace(line, damaged)
        whole, fragment = scan(text), scan(text[text.index("/*0000*/") :])
        assert "missing or damaged" in whole.problem.message if whole.problem else whole.instructions[0].unknown
        assert "idesc" in fragment.instructions[0].unknown
        assert not any(verdict(each) for each in (*whole.instructions, *fragment.instructions))


def test_garbled_text_never_gives_a_traceback():
    source = random.Random(0)
    for _ in range(300):
        text = WHOLE
        for _ in range(source.randint(1, 6)):
            place = source.choice([index for index, character in enumerate(text) if character != " "])
            text = (
                text[:place] + source.choice(["", ",", ";", "-", "[", "9", "."]) + text[place + source.randint(0, 12) :]
            )
        scan(text)
