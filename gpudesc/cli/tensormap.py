"""`gpudesc tensormap`, which checks a tensor map that is given as options, as a failure dump or as bytes."""

from collections.abc import Set
from typing import Any

import attrs
import click
from click.shell_completion import split_arg_string

from gpudesc.cli import completion
from gpudesc.cli.common import INTEGER, Command, Console, json_option, strict_option, target_option
from gpudesc.cli.maps import MapPrinter, Use, checked, map_for_parameter, maps_in, only_map, show_difference
from gpudesc.cli.operand_options import INTEGERS
from gpudesc.findings import ARGUMENT, DescriptorError, bad_argument
from gpudesc.intrinsics import parse
from gpudesc.memory import Im2colMap, Im2colWideMap, MapReport, TensorMap, TiledMap
from gpudesc.memory.dumps.driver_results import with_result
from gpudesc.memory.layout import to_matrix_descriptor
from gpudesc.memory.maps.byte_rules import driver_findings
from gpudesc.memory.maps.calls import ENCODE_IM2COL, ENCODE_IM2COL_WIDE, ENCODE_TILED, EncodeCall, from_numpy_order
from gpudesc.memory.tensor_map import bytes_of, parameters_of, with_findings
from gpudesc.phrases import quote

_IM2COL_OPTIONS = {"channels_per_pixel", "pixels_per_column", "lower_corner", "upper_corner"}


@click.command("tensormap", cls=Command)
@click.argument("file", metavar="[FILE|-]", required=False, shell_complete=completion.paths)
@click.option(
    "--type",
    metavar="T",
    shell_complete=completion.map_types,
    help="The element type, such as bf16, or the driver's number.",
)
@click.option("--dims", type=INTEGERS, metavar="A,B", help="The tensor's sizes in elements, innermost first.")
@click.option("--strides", type=INTEGERS, metavar="B", help="Bytes, from dimension 1 on. Default: contiguous.")
@click.option("--box", type=INTEGERS, metavar="A,B", help="The box's sizes in elements.")
@click.option(
    "--swizzle",
    metavar="S",
    shell_complete=completion.swizzles,
    help="none, 32B, 64B, 128B and so on, or the driver's number.",
)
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
@click.option(
    "--descriptor",
    "descriptors",
    metavar="VALUE",
    multiple=True,
    help="Check against an MMA descriptor that reads the tile. May be repeated.",
)
@click.option(
    "--copy",
    "copies",
    metavar="TEXT",
    multiple=True,
    help="Check against a tensor copy in PTX, LLVM IR or MLIR. May be repeated.",
)
@click.option(
    "--diff", metavar="FILE", shell_complete=completion.paths, help="Say how the map in FILE differs from this one."
)
@target_option("any")
@json_option
@strict_option
def command(
    console: Console,
    file: str | None,
    descriptors: tuple[str, ...],
    copies: tuple[str, ...],
    diff: str | None,
    target: str | None,
    **given: Any,
) -> None:
    """Say what a tensor map holds, and why the driver refuses it.

    Give the arguments as options, which also prints the map's bytes. Or give a log that holds libraries' failure dumps,
    or a map's 128 or 64 bytes as gdb, xxd, hexdump, od or Python prints them. With neither, standard input is read.

    \b
    Examples:
      gpudesc tensormap --type f16 --dims 100,64 --strides 200 --box 64,64 --swizzle 128B
      gpudesc tensormap server.log
      xxd map.bin | gpudesc tensormap --descriptor 0x4000404000010040
      gpudesc tensormap good.txt --diff bad.txt
    """
    fields = {name: value for name, value in given.items() if value is not None and value is not False}
    if file and fields:
        raise click.UsageError("Give a log or the map's options, not both.")
    uses: list[Use] = [to_matrix_descriptor(descriptor, target) for descriptor in descriptors]
    uses += [parse(copy, target).to_intrinsic() for copy in copies]
    if diff is not None:
        old = _from_options(fields, target) if fields else only_map(file or "-", target)
        show_difference(console, checked(old, uses, target), checked(only_map(diff, target), uses, target))
        return
    reports = [_from_options(fields, target)] if fields else maps_in(file, target)
    printer = MapPrinter(console)
    printer.show(checked(report, uses, target) for report in reports)
    printer.finish()


def given_map(source: str, parameter: str, target: str | None) -> TensorMap:
    """The legal map of another command's --map. Its `source` is a file, or some of this command's options."""
    if not source.startswith("--"):
        return map_for_parameter(source, parameter, target)
    try:
        given = command.make_context("tensormap", split_arg_string(source), help_option_names=[]).params
        fields = {name: value for name, value in given.items() if value not in (None, False, ())}
        report = _from_options({name: fields[name] for name in fields if name not in ("target", "file")}, target)
    except click.UsageError as error:
        hint = "Put all of its options in one pair of quotes, as in --map '0=--type f16 --dims 256,256 --box 64,64'."
        raise bad_argument(f"in the map for {quote(parameter)}: {error.format_message().rstrip('.')}", hint) from None
    if not report.tensor_map:
        raise DescriptorError(report.findings)
    return report.tensor_map


def _class_and_call(options: Set[str]) -> tuple[type[TensorMap], EncodeCall]:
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
    if data := bytes_of(report):
        report = with_findings(report, [*report.findings, *driver_findings(data)])
    return with_result(report, result)
