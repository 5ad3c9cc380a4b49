"""Classifies the name before a number: whether it names a descriptor, one of its fields or something else."""

import enum
import functools
import re
from typing import NamedTuple


class NameRole(enum.Enum):
    """What a name says that its number is."""

    NONE = enum.auto()  # `x`: says nothing
    DESCRIPTOR = enum.auto()  # `desc_a`
    MENTION = enum.auto()  # `descriptor mismatch`
    FIELD = enum.auto()  # `desc.sbo`, `stride`
    OTHER = enum.auto()  # `desc_ptr`, `time`


class Name(NamedTuple):
    """The words before a number, and what they mean.

    `own` says that the name itself has the word "desc", and `has_desc` that it or a name around it does. `half` is "hi"
    or "lo" for half a value, and the two halves share a `stem`. `member_of` is the descriptor whose brackets it is in.
    """

    text: str = ""
    role: NameRole = NameRole.NONE
    has_desc: bool = False
    own: bool = False
    format: str | None = None
    plural: bool = False
    half: str = ""
    stem: str = ""
    member_of: str = ""


NO_NAME = Name()

_DESC = re.compile(r"desc(?!end|ent|al[ei]|hed|ri(?:b|pti))(?:riptor)?(?:s(?![a-z]))?")
_CAPITAL = re.compile(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])")
_OTHER = re.compile(
    r"(?:.*(?:addr|address|ptr|pointer|hash|seed|mask|flag|hint|policy|size|bytes|count|tmem|stamp|time)(?:e?s)?"
    r"|[ptbgu]?u?id|pc|crc|sha|checksum|commit|handle|cnt|len|length|numel|cycles|clock|ticks|elapsed|[mun]s)\d*"
)
_HALVES = {"hi": "hi", "high": "hi", "upper": "hi", "lo": "lo", "low": "lo", "lower": "lo"}
_HALF_MEMBERS = {"x": "lo", "y": "hi"}
_HALF_SUBSCRIPTS = {"[31:0]": "lo", "[63:32]": "hi", "reg32_[0]": "lo", "reg32_[1]": "hi"}


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


_FIELDS = _words(
    "start lbo sbo leading stride strides offset offsets off base swizzle layout mode version type dtype format fmt"
    " major dim dims shape m n sparse sparsity saturate negate transpose shift scale kind reserved field bitfield"
    " index idx step iter stage inc increment delta diff rank align alignment width"
)
# These say which descriptor is meant or how it is shown, and so leave a name its meaning.
_QUALIFIERS = _words(
    "a b q v sfa sfb lhs rhs for of is was the operand matrix tile smem value values val raw bits hex dec u32 u64"
    " word half old new before after expected actual got want"
)
# Before "desc", these make it the descriptor of something else, or a count.
_FOREIGN = _words("file fd tma tensor tensormap map tmap cudnn cublas")
_COUNTING = _words("num n number total sizeof")


def is_qualifier(word: str) -> bool:
    return word.lower() in _QUALIFIERS


@functools.lru_cache(maxsize=1024)
def name_of(phrase: tuple[str, ...], outer: Name = NO_NAME) -> Name:
    """The name that the words before a number make. Inside a descriptor's brackets they name its members."""
    name, previous = NO_NAME, ""
    inside = outer.role is NameRole.DESCRIPTOR
    if inside:
        name = outer._replace(own=False, plural=False, text="")
    for word in phrase:
        name = _after_word(name, word, previous, is_member=inside and not name.own)
        previous = word.lower()
    return name._replace(member_of=outer.member_of or outer.text) if inside else name


def _after_word(name: Name, word: str, previous: str, *, is_member: bool) -> Name:
    """The name with one more word. Later words outrank earlier ones: `addr_desc` is a descriptor."""
    if name.half and is_qualifier(word):
        return name
    first, *members = re.split(r"\.|->", re.sub(r"\[[^\[\]]*\]", "", word))
    text = f"{name.text} {word}" if name.own else word
    name = _after_identifier(name._replace(half=""), first, previous, is_member=is_member)
    if name.own and _DESC.search(first.lower()):
        text = word
    for member in members:
        name = _after_identifier(name, member, "", is_member=True)
    if name.role is NameRole.DESCRIPTOR:
        name = _after_subscript(name, word)
    stem = re.sub(r"high|upper|hi|lower|low|lo|\.[xy]$|\[31:0\]|\[63:32\]|reg32_\[[01]\]", "", word.lower())
    if word.startswith("&"):
        name = name._replace(role=NameRole.OTHER)
    return name._replace(text=text, stem=stem.strip("_"))


def _after_subscript(name: Name, word: str) -> Name:
    for subscript, half in _HALF_SUBSCRIPTS.items():
        if word.endswith(subscript):
            return name._replace(half=half)
    bits = re.search(r"\[(\d+):(\d+)\]$", word)
    if bits and int(bits[1]) > int(bits[2]) and bits[0] != "[63:0]":
        return name._replace(role=NameRole.FIELD)
    return name


def _after_identifier(name: Name, identifier: str, previous: str, *, is_member: bool) -> Name:
    spaced = _DESC.sub(r" \g<0> ", _CAPITAL.sub(" ", identifier).lower())
    parts = re.findall(r"[a-z][a-z0-9]*", spaced)
    halves = [half for part in parts if (half := _half_of(part))]
    plain = all(part in _QUALIFIERS or _half_of(part) for part in parts)
    if is_member and name.role is NameRole.DESCRIPTOR and identifier in ("reg32_", *_HALF_MEMBERS):
        return name._replace(half=_HALF_MEMBERS.get(identifier, ""))
    if not plain or name.role is not NameRole.DESCRIPTOR:
        name = name._replace(role=_role_after_other_words(name, is_member=is_member))
    for place, part in enumerate(parts):
        if _DESC.fullmatch(part):
            name = _descriptor_name(parts[:place], part, previous)
        elif _OTHER.fullmatch(part):
            name = name._replace(role=NameRole.OTHER)
        elif part in _FIELDS and name.role is not NameRole.OTHER:
            name = name._replace(role=NameRole.FIELD)
    if "zerocol" in "".join(parts) and parts[-1].endswith(("mask", "col", "column", "desc", "descriptor")):
        name = Name(role=NameRole.DESCRIPTOR, has_desc=True, own=True, format="zero-column-mask")
    if len(halves) == 1 and (plain or name.role is NameRole.DESCRIPTOR or _half_of(parts[-1])):
        return name._replace(half=halves[0])
    return name


def _half_of(part: str) -> str:
    return _HALVES.get(part.removesuffix("32").removesuffix("word").removesuffix("half"), "")


def _role_after_other_words(name: Name, *, is_member: bool) -> NameRole:
    if not name.has_desc:
        return NameRole.NONE
    return NameRole.FIELD if is_member else NameRole.MENTION


def _descriptor_name(before: list[str], desc: str, previous: str) -> Name:
    """The name for a part that says "desc", after the parts `before` in its identifier and the `previous` word."""
    nearest = before[-1] if before else previous
    if _COUNTING.intersection([nearest, *before]):
        return Name(role=NameRole.FIELD, has_desc=True)
    is_instruction = before[-1:] == ["i"] or any(re.fullmatch(r"ins(?:n|tr?|truction)", p) for p in [nearest, *before])
    if nearest in _FOREIGN or ("tma" in before and "smem" not in before):
        return NO_NAME
    format = "idesc" if is_instruction else None
    return Name(role=NameRole.DESCRIPTOR, has_desc=True, own=True, format=format, plural=desc.endswith("s"))
