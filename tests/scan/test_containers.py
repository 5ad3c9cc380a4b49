"""Whatever may hold a kernel is read or refused, and what holds none passes. Nothing here needs NVIDIA's tools."""

import bz2
import gzip
import io
import lzma
import random
import tarfile
import zipfile

import pytest

from gpudesc.scan import scan, scan_files
from gpudesc.scan.inputs.binaries import contents
from tests.scan.binaries import NOP, archive, cubin, elf, fatbin, host, remove_tools, write
from tests.scan.kernels import MMA, SATURATING, ptx
from tests.support import rules_of

CLEAN, FAULTY = ptx(MMA), ptx(f"{SATURATING} {MMA}")
FATBIN = fatbin(("sm_100a", FAULTY))
NOISE = b"\0\1" + random.Random(0).randbytes(5001)


@pytest.fixture(autouse=True)
def no_tools(monkeypatch):
    remove_tools(monkeypatch)


def zipped(members):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as file:
        for name, data in members.items():
            file.writestr(name, data)
    return buffer.getvalue()


def tarred(members):
    with tarfile.open(fileobj=(buffer := io.BytesIO()), mode="w") as file:
        for name, data in members.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(data)
            file.addfile(entry, io.BytesIO(data))
    return buffer.getvalue()


def bsd_archive(name, data):
    return b"!<arch>\n" + f"{f'#1/{len(name)}':48}{len(name) + len(data):<10}`\n{name}".encode() + data


def containers(code):
    """Files by their names, each with these bytes somewhere inside."""
    library = elf({".text": NOISE, ".cask_resource": NOISE + code + NOISE})
    return {
        "libk.so": library,
        "k.whl": zipped({"k/__init__.py": "", "k/libk.so": library}),
        "k.tar": tarred({"lib/libk.a": archive({"k.o": library})}),
        "k.tar.gz": gzip.compress(tarred({"dist/k.whl": zipped({"libk.so": library})})),
        "libk.so.bz2": bz2.compress(library),
        "libk.so.xz": lzma.compress(library),
        "k.deb": archive({"debian-binary": b"2.0\n", "data.tar.xz": lzma.compress(tarred({"libk.so": library}))}),
        "k.dll": b"MZ" + NOISE + code,
        "k.lib": archive({"k.obj": b"\x64\x86" + NOISE + code}),
        "libk.dylib": b"\xcf\xfa\xed\xfe" + NOISE + code,
        "libbsd.a": bsd_archive("k.o", library),
        "model.engine": NOISE + code + NOISE,
        # The magic lies across two of the pieces in which a file is searched.
        "large.bin": bytes((1 << 20) - 3) + code,
    }


@pytest.mark.parametrize("name", containers(b""))
def test_a_kernel_is_found_in_any_container(run, tmp_path, name):
    data = containers(FATBIN)[name]
    result = run("scan", write(tmp_path, {name: data}))
    assert (result.exit_code, result.stderr, "1 file: 1 MMA; 1 error" in result.stdout) == (1, "", True)
    assert rules_of(scan(data).findings) == {"idesc.saturate"}
    assert "needs NVIDIA's nvdisasm" in scan(containers(cubin())[name]).problem.message
    assert scan(containers(cubin(NOP))[name]).problem is None


def test_a_repository_without_such_code_passes(run, tmp_path):
    files = containers(FATBIN[:8] + NOISE + b"\x7fELF\2\1\1" + NOISE + b".version 2 of this") | {
        "k.ptx": CLEAN,
        "log.txt.gz": gzip.compress(FAULTY.encode()),
        "data.json.zst": b"\x28\xb5\x2f\xfd" + NOISE,
        "flex.tar": tarred({"lexer.ll": b"%%\n[0-9]+ return NUMBER;\n"}),
        "tests/__pycache__/test.pyc": NOISE + FAULTY.encode(),
        ".git/objects/pack/old.pack": NOISE + FATBIN,
    }
    result = run("scan", write(tmp_path, files))
    assert (result.exit_code, result.stderr, "1 file: 1 MMA; 0 errors" in result.stdout) == (0, "", True)


def test_a_folder_of_other_files_has_nothing_to_read(run, tmp_path):
    result = run("scan", write(tmp_path, {"logo.png": NOISE, "docs.zip": zipped({"index.html": "<p>"})}))
    assert (result.exit_code, "the folder has no .ptx" in result.stderr) == (2, True)


def test_texts_in_containers_are_read_and_named():
    report = scan(zipped({"cache/k.ptx": FAULTY, "notes.txt": FAULTY, "old.ptx.gz": gzip.compress(CLEAN.encode())}))
    assert [(each.part, rules_of(each.findings)) for each in report.instructions] == [
        ("cache/k.ptx", {"idesc.saturate"}),
        ("old.ptx.gz", set()),
    ]
    assert rules_of(scan(gzip.compress(FAULTY.encode())).findings) == {"idesc.saturate"}


def test_exclude_reaches_into_a_wheel_but_not_into_a_static_library(tmp_path):
    write(tmp_path, {"k.whl": zipped({"vendor/k.o": host(FATBIN), "k.ptx": CLEAN}), "libk.a": archive({"k.o": FATBIN})})
    for glob in ("*.o", "vendor"):
        assert [rules_of(each.findings) for each in scan_files(tmp_path, exclude=glob)] == [set(), {"idesc.saturate"}]


@pytest.mark.parametrize(
    ("name", "data", "words"),
    [
        ("k.o", host(fatbin(("sm_100a", b"?"), kind=0x40)), "unknown kind 0x40"),
        ("k.o", host(fatbin(("sm_100a", b"?"), kind=8)), "link-time optimisation"),
        ("k.o", host(fatbin(("sm_100", b"?"), kind=0x80)), "Tile IR"),
        ("k.bin", NOISE + FATBIN[:-9], "a fatbin in its data is cut short"),
        ("k.tar.zst", b"\x28\xb5\x2f\xfd" + NOISE, "compressed with zstd"),
        ("k.7z", b"7z\xbc\xaf\x27\x1c" + NOISE, "7z"),
        ("k.bc", b"BC\xc0\xde" + NOISE + b"__cudaRegisterFatBinary", "bitcode with a fatbin"),
        ("k.whl", zipped({"libk.so": host(FATBIN)})[:-30], "cannot be unpacked"),
        ("k.tar", tarred({"a": NOISE, "k.o": FATBIN})[:5700], "cut short"),
        ("k.gz", gzip.compress(NOISE * 9)[:-9], "cannot be unpacked"),
        ("k.zip", zipped({"libk.a": b"!<thin>\n"}), "libk.a: this is a thin archive"),
        ("k.zip", zipped({"k.cubin": "not yet fetched"}), "k.cubin: the binary is damaged"),
    ],
    ids=range(12),
)
def test_what_may_hold_a_kernel_and_cannot_be_read_is_refused(run, tmp_path, name, data, words):
    result = run("scan", write(tmp_path, {name: data, "other.ptx": CLEAN}))
    assert (result.exit_code, words in result.stderr, "1 MMA" in result.stdout) == (2, True, True)


def test_ir_passes_where_its_cubin_is_there_too():
    ir, linked = fatbin(("sm_100a", b"?"), kind=8), fatbin(("sm_100a", cubin(NOP)))
    assert scan(elf({"__nv_relfatbin": ir, ".nv_fatbin": linked})).problem is None
    assert scan(elf({"__nv_relfatbin": ir, ".nv_fatbin": fatbin(("sm_90", cubin(NOP)))})).problem


def test_ptx_stands_for_only_one_cubin():
    assert scan(fatbin(("sm_100a", CLEAN), ("sm_100a", cubin()))).problem is None
    assert scan(fatbin(("sm_100a", CLEAN), ("sm_100a", cubin()), ("sm_100a", cubin(name="other")))).problem


def test_nesting_has_a_limit():
    data = FATBIN
    for _ in range(contents.DEEPEST_NESTING):
        data = zipped({"inner": data})
    assert rules_of(scan(data).findings) == {"idesc.saturate"}
    assert "nest deeper than the limit of 8" in scan(gzip.compress(data)).problem.message


def test_the_unpacked_size_has_a_limit(monkeypatch):
    monkeypatch.setattr(contents, "UNPACKED_ALLOWANCE", 1 << 20)
    many_small = gzip.compress(zipped({"a.zip": zipped({str(number): "x" for number in range(2000)})}))
    for data in (gzip.compress(bytes(8 << 20)), zipped({"zeros": bytes(8 << 20), "k.ptx": FAULTY}), many_small):
        assert "unpacks to more than the limit" in scan(data).problem.message


def test_a_damaged_container_never_gives_a_traceback():
    choices = random.Random(0)
    for whole in (zipped({"k.o": cubin(NOP)}), tarred({"k.o": cubin(NOP)})[:2048], lzma.compress(cubin(NOP))):
        for _ in range(500):
            damaged = bytearray(whole)
            damaged[choices.randrange(len(whole))] = choices.choice([0, 255, choices.randrange(256)])
            assert scan(bytes(damaged)).instructions == ()
