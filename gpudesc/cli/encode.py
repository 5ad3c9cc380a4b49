"""`gpudesc encode`. Its options are generated from the descriptor classes."""

import attrs
import click

from gpudesc.bits.field import Field
from gpudesc.cli import completion
from gpudesc.cli.common import INTEGER, Command, Console, json_option, qualifier_options, strict_option, target_option
from gpudesc.descriptors import CLASSES, FORMAT_NAMES, class_named, format_named
from gpudesc.descriptors.base import format_of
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
    declared, flags = field.declared, [_flag(field.name)]
    about = f"{declared.about}, in bytes" if declared.suffix else declared.about
    if field.is_flag:
        # Both `--sparse` and `--sparse true` work.
        return click.Option(flags, type=bool, is_flag=False, flag_value=True, metavar="", help=f"{about}.")
    names: list[str] = []
    if declared.codes and len(declared.codes) > 1:
        names = [str(name) for name in declared.codes.values()]
    elif declared.kind_codes and not field.is_number:
        names = list(dict.fromkeys(str(name) for codes in declared.kind_codes.values() for name in codes.values()))
    if names:
        about += f": {one_of(names)}"
    if field.is_number:
        return click.Option(flags, type=INTEGER, metavar="N", required=required, help=f"{about}.")
    offered = click.Choice(names).shell_complete
    return click.Option(flags, type=str, metavar="NAME", required=required, shell_complete=offered, help=f"{about}.")


def _field_options(format_name: str) -> list[click.Parameter]:
    """An option for each field of each class that has this format."""
    options: dict[str, click.Parameter] = {}
    for cls in CLASSES:
        form = format_of(cls)
        if form.name != format_name:
            continue
        any_kind = form.kinds[0] if form.kinds else None
        for name in form.declarations:
            required = attrs.fields_dict(cls)[name].default is attrs.NOTHING
            options.setdefault(name, _option(form.field(name, kind=any_kind), required))
    return list(options.values())


def _subcommand(name: str) -> click.Command:
    form = format_named(name)

    def encode(console: Console, cta_group: int | None = None, ws: bool | None = None, **values: object) -> None:
        given = {key: value for key, value in values.items() if value is not None}
        kind = to_kind(str(given["kind"])) if form.kinds else None
        cls = class_named(name, kind)
        if foreign := [_flag(key) for key in given if key not in attrs.fields_dict(cls)]:
            raise bad_argument(f"kind {kind} has no {one_of(foreign)}")
        qualifiers = mma_qualifiers(cta_group=cta_group, ws=ws)
        descriptor = cls(**given)
        findings = descriptor.check(**qualifiers)
        raise_errors(findings)
        reading = attrs.evolve(read_descriptor(descriptor), findings=findings)
        console.show(findings, reading.to_json, lambda: [hex_value(descriptor.pack(), form.width)])
        console.complain(() if console.json else findings)

    example = _EXAMPLES.get(name, _EXAMPLES["smem"])
    text = f"Encode the {form.title}.\n\n\b\nExample:\n  gpudesc encode {name} {example}"
    subcommand = Command(name, callback=encode, params=_field_options(name), help=text)
    if form.kinds:
        subcommand.params.insert(
            0,
            click.Option(
                ["--kind"], metavar="K", shell_complete=completion.kinds, required=True, help=f"{one_of(Kind)}."
            ),
        )
        qualifier_options(subcommand)
    return strict_option(json_option(target_option(form.default_target)(subcommand)))


for _name in FORMAT_NAMES:
    command.add_command(_subcommand(_name))
