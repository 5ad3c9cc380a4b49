"""The pieces from which an opcode, or the name of an intrinsic or an op, is put together for a form."""

import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import NamedTuple, Protocol, TypeVar

from gpudesc.findings import DescriptorError, InputError, rule
from gpudesc.intrinsics.model.form import Form, Traits

DIALECT = rule("intrinsic.dialect", "LLVM 22 and 24", "The language asked for can express the instruction")
SIGNATURE = rule("intrinsic.signature", "LLVM 22 and 24; PTX ISA 9.4", "Modifiers and operands match a known form")
UNMODELLED = rule("intrinsic.unmodelled", "gpudesc", "Names an instruction or modifier that gpudesc does not model")

# How many operands a sequence or a vector has, in a form that may have been read only as far as its name.
Length = Callable[[Form], int]


class TraitText(NamedTuple):
    """A piece of a name that depends on a trait: the text for each value. A missing value cannot be spelled."""

    trait: str
    spellings: Mapping[object, str]


class Numbers(NamedTuple):
    """A piece of a name that holds the numbers of some traits, such as ".m{m}n{n}k{k}"."""

    template: str

    @property
    def pattern(self) -> str:
        return re.sub(r"\\{(\w+)\\}", r"(?P<\1>\\d{1,4})", re.escape(self.template))


Part = str | TraitText | Numbers


def flag(trait: str, text: str) -> TraitText:
    """Text that is there only if the trait is true."""
    return TraitText(trait, {False: "", True: text})


def each(trait: str, pattern: str, values: Iterable[object], silent: Collection[object] = ()) -> TraitText:
    """Each value formatted by `pattern`, but nothing for those that are `silent`."""
    return TraitText(trait, {value: pattern.format(value) for value in values} | dict.fromkeys(silent, ""))


def traits_in(parts: Iterable[Part]) -> list[str]:
    traits: list[str] = []
    for part in parts:
        if isinstance(part, TraitText):
            traits.append(part.trait)
        elif isinstance(part, Numbers):
            traits += re.compile(part.pattern).groupindex
    return traits


def unmodelled(message: str, hint: str | None = None) -> InputError:
    return InputError([UNMODELLED.error(message, hint)])


class _Conditional(Protocol):
    """A row of a table that applies only `when` a form has certain traits."""

    @property
    def when(self) -> Traits: ...


R = TypeVar("R", bound=_Conditional)


class Speller(NamedTuple):
    """Spells one form of a family in one dialect."""

    dialect: str
    family: str
    form: Form

    def inexpressible(self, trait: str) -> DescriptorError:
        name = trait.rstrip("?#")
        what = f"{name} {self.form.traits[name]}" if name in self.form.traits else name
        return DescriptorError([DIALECT.error(f"{self.dialect} has no form of this {self.family} with {what}")])

    def choose(self, rows: Sequence[R]) -> R:
        """The first row of a table whose `when` holds."""
        unmet: list[list[str]] = []
        for row in rows:
            unmet.append([trait for trait, value in row.when.items() if self.form.traits[trait] != value])
            if not unmet[-1]:
                return row
        if not rows:
            raise DescriptorError([DIALECT.error(f"{self.dialect} has no {self.family}")])
        raise self.inexpressible(min(unmet, key=len)[0])

    def text(self, *parts: Part) -> str:
        text = ""
        for part in parts:
            if isinstance(part, str):
                text += part
            elif isinstance(part, Numbers):
                text += part.template.format_map(self.form.traits)
            elif self.form.traits[part.trait] in part.spellings:
                text += part.spellings[self.form.traits[part.trait]]
            else:
                raise self.inexpressible(part.trait)
        return text

    def require_defaults(self, defaults: Mapping[str, object], mentioned: Iterable[str]) -> None:
        """Raise if a field is off its default and the spelling does not mention it, since it would be lost."""
        names = {trait.rstrip("?#") for trait in mentioned}
        for name, default in defaults.items():
            is_default = self.form.traits[name] == default if name in self.form.traits else not self.form.has(name)
            if name not in names and not is_default:
                raise self.inexpressible(name)
