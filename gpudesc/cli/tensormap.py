"""`gpudesc tensormap`"""

from collections.abc import Iterator, Set
from typing import Any

import attrs
import click

from gpudesc.cli.common import INTEGER, Command, Console, json_option, standard_input, strict_option, target_option
from gpudesc.cli.operand_options import INTEGERS
from gpudesc.descriptors.matrix import SmemDescriptor, WgmmaDescriptor
from gpudesc.findings import ARGUMENT, SYNTAX, InputError, bad_argument, unreadable
from gpudesc.intrinsics import Intrinsic, parse
from gpudesc.memory import Im2colMap, Im2colWideMap, MapReport, TensorMap, TiledMap, read_dumps
from gpudesc.memory.driver_results import with_result
from gpudesc.memory.layout import to_matrix_descriptor
from gpudesc.memory.map_calls import ENCODE_IM2COL, ENCODE_IM2COL_WIDE, ENCODE_TILED, Call, from_numpy_order
from gpudesc.memory.tensor_map import parameters_of, with_findings
from gpudesc.phrases import count
from gpudesc.render.memory import map_screen
from gpudesc.syntax.text import read_lines

_IM2COL_OPTIONS = {"channels_per_pixel", "pixels_per_column", "lower_corner", "upper_corner"}


@click.command("tensormap", cls=Command)
@click.argument("file", metavar="[FILE|-]", required=False)
@click.option("--type", metavar="T", help="The element type, such as bf16, or the driver's number.")
@click.option("--dims", type=INTEGERS, metavar="A,B", help="The tensor's sizes in elements, innermost first.")
@click.option("--strides", type=INTEGERS, metavar="B", help="Bytes, from dimension 1 on. Default: contiguous.")
@click.option("--box", type=INTEGERS, metavar="A,B", help="The box's sizes in elements.")
@click.option("--swizzle", metavar="S", help="none, 32B, 64B, 128B and so on, or the driver's number.")
@click.option("--address", type=INTEGER, metavar="N", help="The tensor's address in global memory.")
@click.option("--element-strides", type=INTEGERS, metavar="A,B", help="Steps inside the box. Default: 1.")
@click.option("--interleave", metavar="I", help="none, 16B or 32B.")
@click.option("--l2-promotion", metavar="P", help="none, 64B, 128B or 256B.")
@click.option("--oob-fill", metavar="F", help="none, which fills zeros, or nan.")
@click.option("--channels-per-pixel", "--channels", type=INTEGER, metavar="N", help="For im2col, in place of --box.")
@click.option("--pixels-per-column", "--pixels", type=INTEGER, metavar="N", help="For im2col, in place of --box.")
@click.option("--lower-corner", type=INTEGERS, metavar="W,H", help="For im2col. Default: 0.")
@click.option("--upper-corner", type=INTEGERS, metavar="W,H", help="For im2col. Default: 0.")
@click.option("--mode", metavar="w|w128", help="Makes an im2col map a wide one.")
@click.option("--numpy-order", is_flag=True, help="Lists are outermost first, with a stride for every dimension.")
@click.option("--result", metavar="N", help="What the driver returned.")
@click.option("--descriptor", metavar="VALUE", help="Check against the MMA descriptor that reads the tile.")
@click.option("--copy", metavar="TEXT", help="Check against a tensor copy in PTX, LLVM IR or MLIR.")
@target_option("any")
@json_option
@strict_option
def command(
    console: Console, file: str | None, descriptor: str | None, copy: str | None, target: str | None, **given: Any
) -> None:
    """Say why the driver refuses a tensor map.

    Give the arguments as options, or a log that holds dumps from CUTLASS or trtllm-gen. With neither, standard input
    is read.

    \b
    Examples:
      gpudesc tensormap --type f16 --dims 100,64 --strides 200 --box 64,64 --swizzle 128B
      gpudesc tensormap server.log
    """
    fields = {name: value for name, value in given.items() if value is not None and value is not False}
    if file and fields:
        raise click.UsageError("Give a log or the map's options, not both.")
    uses: list[SmemDescriptor | WgmmaDescriptor | Intrinsic] = []
    if descriptor:
        uses.append(to_matrix_descriptor(descriptor, target))
    if copy:
        uses.append(parse(copy, target).to_intrinsic())
    reports = [_from_options(fields, target)] if fields else _from_log(file, target)
    seen: set[str] = set()
    total = repeats = 0
    for report in reports:
        total += 1
        if any(finding.rule == SYNTAX.name for finding in report.findings):
            console.trouble(InputError(report.findings), f"line {report.line}")
            continue
        if report.tensor_map and uses:
            more = (finding for use in uses for finding in report.tensor_map.check(use, target=target))
            report = with_findings(report, dict.fromkeys([*report.findings, *more]))
        key = repr((report.fields, report.findings))
        if key in seen and not console.json:
            repeats += 1
            continue
        seen.add(key)
        _show(console, report)
    if not total:
        raise unreadable("no tensor-map dump found", "A dump holds 'globalDim' (CUTLASS) or 'tmaFormat' (trtllm-gen).")
    if repeats:
        console.lines(["", f"Not shown: {count(repeats, 'repeat')} of the above."])


def _show(console: Console, report: MapReport) -> None:
    console.show(report.findings, report.to_json, lambda: map_screen(report, console.paint))


def _from_log(file: str | None, target: str | None) -> Iterator[MapReport]:
    if file is None or file == "-":
        yield from read_dumps(read_lines(standard_input()), target=target)
    else:
        with open(file, "rb") as stream:
            yield from read_dumps(read_lines(stream), target=target)


def _class_and_call(options: Set[str]) -> tuple[type[TensorMap], Call]:
    if "mode" in options:
        return Im2colWideMap, ENCODE_IM2COL_WIDE
    if options & _IM2COL_OPTIONS:
        return Im2colMap, ENCODE_IM2COL
    return TiledMap, ENCODE_TILED


def _from_options(fields: dict[str, Any], target: str | None) -> MapReport:
    map_class, call = _class_and_call(fields.keys())
    result = fields.pop("result", None)
    is_numpy_order = fields.pop("numpy_order", False)
    for name, default in parameters_of(map_class).items():
        if default is attrs.NOTHING and name not in fields:
            raise click.UsageError(f"Missing option '--{name.replace('_', '-')}'.")
        if map_class is Im2colWideMap and name in ("lower_corner", "upper_corner") and name in fields:
            if len(fields[name]) != 1:
                raise bad_argument(f"a wide map's {name} is one number, for W")
            (fields[name],) = fields[name]
    if is_numpy_order:
        fields = from_numpy_order(call, fields.pop("dims"), fields.pop("type"), fields.pop("strides", None), fields)
    report = map_class.review(**fields, target=target)
    if is_numpy_order and report.findings:
        note = ARGUMENT.note("indexes here count from the innermost dimension, so the last that you typed is 0")
        report = with_findings(report, [*report.findings, note])
    return with_result(report, result)
