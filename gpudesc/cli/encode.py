"""`gpudesc encode`. Its options are generated from the descriptor classes."""

from typing import Any

import attrs
import click

from gpudesc.bits.field import Field
from gpudesc.cli.common import INTEGER, Command, Console, json_option, qualifier_options, strict_option, target_option
from gpudesc.descriptors import CLASSES, FORMAT_NAMES, class_named
from gpudesc.descriptors.instruction import mma_qualifiers
from gpudesc.descriptors.reading import read_descriptor
from gpudesc.enums import Kind, to_kind
from gpudesc.findings import bad_argument, raise_errors
from gpudesc.phrases import hex_value, one_of

_EXAMPLES = {
    "smem": "--start-address 1024 --leading-byte-offset 16 --stride-byte-offset 1024 --swizzle 128B",
    "idesc": "--kind f16 --a-type bf16 --b-type bf16 --d-type f32 --m 128 --n 256",
    "zero-column-mask": "--non-zero-mask --skip-span 2 --use-span 3",
    "tmem": "--lane 32 --column 64",
}


@click.group("encode", context_settings={"token_normalize_func": lambda name: name.lower().replace("_", "-")})
def command() -> None:
    """Pack fields into a value, or say why they are illegal.

    Addresses and offsets are bytes, and shapes are element counts.

    \b
    Examples:
      gpudesc encode smem --start-address 1024 --stride-byte-offset 1024 --swizzle 128B
      gpudesc encode idesc --kind f16 --a-type bf16 --b-type bf16 --m 128 --n 256
    """


def _flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def _option(field: Field, required: bool) -> click.Option:
    about = field.declared.about + (", in bytes" if field.declared.suffix else "")
    if field.is_flag:
        # Both `--sparse` and `--sparse true` work.
        return click.Option(
            [_flag(field.name)], type=bool, is_flag=False, flag_value=True, metavar="", help=f"{about}."
        )
    if field.declared.codes and len(field.declared.codes) > 1:
        about += f": {one_of(field.declared.codes.values())}"
    elif field.declared.kind_codes and not field.is_number:
        about += f": {one_of(dict.fromkeys(v for codes in field.declared.kind_codes.values() for v in codes.values()))}"
    kind, metavar = (INTEGER, "N") if field.is_number else (str, "NAME")
    return click.Option([_flag(field.name)], type=kind, metavar=metavar, required=required, help=f"{about}.")


def _subcommand(name: str) -> click.Command:
    classes: list[Any] = [cls for cls in CLASSES if cls._format.name == name]
    form = classes[0]._format

    def encode(console: Console, cta_group: int | None = None, ws: bool | None = None, **values: Any) -> None:
        given = {key: value for key, value in values.items() if value is not None}
        cls: Any = class_named(name, to_kind(given["kind"]) if form.kinds else None)
        if foreign := [_flag(key) for key in given if key not in attrs.fields_dict(cls)]:
            raise bad_argument(f"kind {to_kind(given['kind'])} has no {one_of(foreign)}")
        qualifiers = mma_qualifiers(cta_group=cta_group, ws=ws)
        descriptor = cls(**given)
        raise_errors(findings := descriptor.check(**qualifiers))
        reading = attrs.evolve(read_descriptor(descriptor), findings=findings)
        console.show(findings, reading.to_json, lambda: [hex_value(descriptor.pack(), form.width)])
        console.complain(() if console.json else findings)

    parameters: dict[str, click.Parameter] = {}
    if form.kinds:
        parameters["kind"] = click.Option(["--kind"], metavar="K", required=True, help=f"{one_of(Kind)}.")
    for cls in classes:
        for field in cls._format.layout(None, next(iter(cls._format.kinds), None)).fields.values():
            parameters.setdefault(
                field.name, _option(field, attrs.fields_dict(cls)[field.name].default is attrs.NOTHING)
            )
    example = _EXAMPLES.get(name, _EXAMPLES["smem"])
    text = f"Encode the {form.title}.\n\n\b\nExample:\n  gpudesc encode {name} {example}"
    subcommand: Any = Command(name, callback=encode, params=list(parameters.values()), help=text)
    subcommand = qualifier_options(subcommand) if form.kinds else subcommand
    strict_option(json_option(target_option(form.default_target)(subcommand)))
    return subcommand  # type: ignore[no-any-return]


for _name in FORMAT_NAMES:
    command.add_command(_subcommand(_name))
