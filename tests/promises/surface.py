"""All that a program can reach, as plain data. It uses public names only, so it runs on any release."""

import enum
import importlib
import inspect
import json
import re

import click
from click.testing import CliRunner

import gpudesc
from gpudesc import export
from gpudesc.cli import main
from tests.support import DATA

_PARTS = ["intrinsics", "memory", "scan", "run", "export", "arrays", "testing"]
MODULES = ["gpudesc", *(f"gpudesc.{part}" for part in _PARTS)]

_SMEM = "0x4000404000010040"
_OPERAND = ["--type", "bf16", "--major", "k"]
_MMA = "tcgen05.mma{}.cta_group::1.kind::{} [d], a, b, 0x08400498, {}p;"
_LOAD = "cp.async.bulk{}.shared::cluster.global.mbarrier::complete_tx::bytes [d], {}, [bar];"
_MAP = ["tensormap", "--type", "f16", "--dims", "64,64,64"]
_PIXELS = ["--channels", "64", "--pixels", "64", "--swizzle", "128B"]
_JSON_COMMANDS = {
    "decode smem": ["decode", "0x6000404000010040"],
    "decode wgmma": ["decode", "0x4000004000010040"],
    "decode idesc": ["decode", "0x08400490"],
    "decode block-scaled": ["decode", "0x08c00480"],
    "decode mask": ["decode", "0", "--as", "zero-column-mask"],
    "decode tmem": ["decode", "0", "--as", "tmem"],
    "encode": ["encode", "smem"],
    "diff": ["diff", _SMEM, "0x4000404000010042"],
    "rules": ["rules", "smem.swizzle"],
    "intrinsic mma": ["intrinsic", _MMA.format("", "f16", "")],
    "intrinsic ws": ["intrinsic", _MMA.format(".ws", "f16", "")],
    "intrinsic block-scaled": ["intrinsic", _MMA.format("", "mxf4.block_scale", "[x], [y], ")],
    "intrinsic bulk load": ["intrinsic", _LOAD.format("", "[s], 16")],
    "intrinsic tensor load": ["intrinsic", _LOAD.format(".tensor.1d", "[m, {x}]")],
    "intrinsic fortran": ["intrinsic", "call tma_bulk_store_r4(t, c, 3)"],
    "layout": ["layout", _SMEM, *_OPERAND, "--shape", "8,128", "--at", "1024", "--same-as", _SMEM],
    "layout refused": ["layout", "0x6000404000010040", *_OPERAND, "--shape", "8,16"],
    "tile": ["tile", *_OPERAND, "--shape", "128,64"],
    "tile refused": ["tile", *_OPERAND, "--shape", "3,3"],
    "tensormap tiled": [*_MAP, "--box", "3,3,3"],
    "tensormap im2col": [*_MAP, *_PIXELS],
    "tensormap wide": [*_MAP, *_PIXELS, "--mode", "w"],
    "scan tcgen05": ["scan", str(DATA / "kernels" / "faulty_missing_version.ptx")],
    "scan block-scaled": ["scan", str(DATA / "kernels" / "triton_sm100_nvfp4_128x256x256.ptx")],
    "scan ws": ["scan", str(DATA / "kernels" / "nvcc_sm100_sparse_ws_select.ptx")],
    "scan unknown": ["scan", str(DATA / "kernels" / "nvcc_sm100_f16_debug.ptx")],
}


def public_objects():
    for module in map(importlib.import_module, MODULES):
        yield from ((f"{module.__name__}.{name}", getattr(module, name)) for name in module.__all__)


def _parameters(function):
    """Each parameter as [name, kind, whether it must be given]."""
    try:
        found = inspect.signature(function).parameters.values()
    except ValueError:  # A built-in method, such as those of tuple.
        return None
    variadic = (inspect.Parameter.VAR_POSITIONAL, inspect.Parameter.VAR_KEYWORD)
    return [[p.name, p.kind.name, p.default is p.empty and p.kind not in variadic] for p in found]


def _members(cls):
    own = [base for base in cls.__mro__ if base.__module__.startswith("gpudesc")]
    return sorted({name for base in own for name in vars(base) if not name.startswith("_")})


def python_names():
    """Each name, with its parameters if it is called, or its value if it is a member of an enum."""
    names = {}
    for path, thing in public_objects():
        is_enum = isinstance(thing, enum.EnumType)
        names[path] = _parameters(thing) if callable(thing) and not is_enum else None
        for name in _members(thing) if isinstance(thing, type) else ():
            member = inspect.getattr_static(thing, name)
            is_method = inspect.isroutine(member) and callable(getattr(thing, name))
            names[f"{path}.{name}"] = _parameters(getattr(thing, name)) if is_method else None
        if is_enum:
            names |= {f"{path}.{name}": member.value for name, member in thing.__members__.items()}
    return names


def flags(command=main, path="gpudesc"):
    for parameter in command.params:
        choices = getattr(parameter.type, "choices", ())
        if isinstance(parameter, click.Option):
            kind = "" if parameter.is_flag else " VALUE"
            yield from (f"{path} {flag}{kind}" for flag in parameter.opts + parameter.secondary_opts)
        yield from (f"{path}: the choice {choice}" for choice in choices)
    if isinstance(command, click.Group):
        context = click.Context(command)
        for name in command.list_commands(context):
            yield f"{path} {name}"
            yield from flags(command.get_command(context, name), f"{path} {name}")


def _key_paths(value, path):
    if isinstance(value, dict):
        for key, inner in value.items():
            yield f"{path}.{key}"
            yield from _key_paths(inner, f"{path}.{key}")
    elif isinstance(value, list):
        for inner in value:
            yield from _key_paths(inner, f"{path}[]")


def json_keys():
    for name, arguments in _JSON_COMMANDS.items():
        output = CliRunner().invoke(main, [*arguments, "--json"], catch_exceptions=False).stdout
        yield from _key_paths([json.loads(line) for line in output.splitlines()], name)
    yield from _key_paths(export.json_tables(), "export json")
    yield from _key_paths(list(export.vectors(count=8)), "export vectors")


def c_names():
    """Macros with their numbers, prototypes, and the members of each struct with their positions."""
    # As C sees it, where each set of constants is a uint32_t.
    header = re.sub(r"GPUDESC_CHECKED\((\w+)\)", r"\1", export.c_header())
    for name in re.findall(r"^typedef uint32_t (\w+);", header, re.M):
        header = re.sub(rf"\b{name}\b", "uint32_t", header)
    yield from re.findall(r"^#define (GPUDESC_\w+ \d+)", header, re.M)
    yield from re.findall(r"^GPUDESC_FN (.*?\)) \{", header, re.M)
    for struct, body in re.findall(r"typedef struct (\w+) \{(.*?)\}", header, re.S):
        yield from (f"{struct} {i}: {member}" for i, member in enumerate(re.findall(r"(\w+ \w+);", body)))


def rule_names():
    return [rule.name for rule in gpudesc.rules()]


LISTS = {"flags": flags, "json_keys": json_keys, "c_names": c_names, "rules": rule_names}
