"""Small binaries put together byte by byte, and scripts that stand in for NVIDIA's tools."""

import struct
import types

X86_64, CUDA = 62, 190
UTCHMMA, NOP = 0x75EA, 0x7918


def elf(sections, machine=X86_64, flags=0):
    """`sections` maps names to contents."""
    sections = {"": b"", **sections}
    names = b"".join(name.encode() + b"\0" for name in (*sections, ".shstrtab"))
    body, table, name_offset = b"", b"", 0
    for number, (name, contents) in enumerate({**sections, ".shstrtab": names}.items()):
        table += struct.pack("<IIQQQQIIQQ", name_offset, 1, 0, 0, 64 + len(body), len(contents), 0, number, 0, 0)
        body += contents
        name_offset += len(name) + 1
    fields = (2, machine, 1, 0, 0, 64 + len(body), flags, 64, 0, 0, 64, len(sections) + 1, len(sections))
    return b"\x7fELF\2\1\1\x41\x08".ljust(16, b"\0") + struct.pack("<HHIQQQIHHHHHH", *fields) + body + table


def cubin(opcode=UTCHMMA, name="k", architecture=100):
    return elf({f".text.{name}": struct.pack("<H14x", opcode)}, CUDA, architecture << 8)


def fatbin(*entries, compressed=False, kind=None):
    """Each entry is a target and its code: PTX as text, or a cubin as bytes. `compressed` only sets the flag."""
    body = b""
    for target, code in entries:
        own_kind, data = (1, code.encode()) if isinstance(code, str) else (2, code)
        flags = {"a": 1 << 20, "f": 1 << 21}.get(target[-1], 0) | compressed << 15
        architecture = int(target[3:].rstrip("af"))
        body += struct.pack("<HHIQ12xI8xQ16x", kind or own_kind, 0x101, 64, len(data), architecture, flags) + data
    return struct.pack("<IHHQ", 0xBA55ED50, 1, 16, len(body)) + body


def host(*fatbins):
    return elf({".text": b"\xc3", ".nv_fatbin": bytes(8).join(fatbins)})


def archive(members):
    long_names = "".join(f"{name}/\n" for name in members)
    named = {"//": long_names.encode()} | {f"/{long_names.index(name)}": data for name, data in members.items()}
    return b"!<arch>\n" + b"".join(
        f"{name:48}{len(data):<10}`\n".encode() + data + b"\n" * (len(data) % 2) for name, data in named.items()
    )


# The code of a fatbin's only entry follows two headers, of 16 and 64 bytes.
CUOBJDUMP = 'case $1 in -xptx) out=x.ptx;; *) out=x.cubin;; esac; tail -c +81 "$3" > $out'


def write(folder, files):
    for name, data in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(data.encode() if isinstance(data, str) else data)
    return folder


def remove_tools(monkeypatch):
    """As on a machine without CUDA. Only gpudesc's search is changed."""
    monkeypatch.setattr(
        "gpudesc.scan.inputs.binaries.tools.shutil", types.SimpleNamespace(which=lambda name, path: None)
    )


def install_tool(site, name, script):
    """Where its wheel would put it, if `site` were on Python's path."""
    path = site / "nvidia" / "cu13" / "bin" / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{script}\n")
    path.chmod(0o755)
    return path
