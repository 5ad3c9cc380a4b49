"""The options that describe an MMA operand, shared by `layout` and `tile`."""

import re
from collections.abc import Callable
from typing import Any

import click

from gpudesc.cli import completion
from gpudesc.cli.common import INTEGER, Console, options
from gpudesc.enums import ElementType
from gpudesc.syntax.text import clean


class _Integers(click.ParamType):  # type: ignore[type-arg]
    """An option that takes a list of integers, such as 128,64 or 128x64."""

    name = "list"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        text = clean(value).strip().strip("()[]{}").strip().rstrip(",").lower()
        # 128x64 is a list, and 0x40 a number.
        words = re.split(r"\s*[,\xd7]\s*|(?<!\b0)\s*x\s*|\s+", text) if text else []
        return tuple(INTEGER.convert(word, param, ctx) for word in words)


INTEGERS = _Integers()


def operand_options(*, required: bool) -> Callable[[Any], Any]:
    return options(
        click.option(
            "--type",
            required=required,
            metavar="T",
            shell_complete=completion.element_types,
            help="The element type, such as bf16 or e4m3.",
        ),
        click.option("--major", required=required, metavar="k|mn", help="The dimension that is contiguous."),
        click.option(
            "--shape", required=required, type=INTEGERS, metavar="MN,K", help="Elements along M or N, and along K."
        ),
        click.option("--packing", metavar="dense|padded", help="For narrow types. Default: 4-bit dense, 6-bit padded."),
    )


def remark_on_packing(console: Console, element_type: ElementType, packing: str | None) -> None:
    if packing is not None and element_type.bits >= 8:
        console.remark(f"--packing has no effect on {element_type}: it is for types of 4 or 6 bits.")
