"""Decides which numbers of a line are descriptors."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from gpudesc.decoding import notes
from gpudesc.decoding.formats import Options
from gpudesc.decoding.likeness import doubt, is_pointer, is_round, is_time, looks_real, read_numeral
from gpudesc.decoding.logs.names import Name, NameRole
from gpudesc.decoding.logs.runs import NumberRun
from gpudesc.decoding.numbers import WHOLE_DIGITS, WORD_DIGITS, WORD_LIMIT, Numeral
from gpudesc.descriptors.reading import Reading
from gpudesc.findings import Finding, InputError, unreadable
from gpudesc.phrases import quote


class LineContext(NamedTuple):
    """What kind of line the numbers stand in."""

    alone: bool = False  # it holds only numbers that are meant to be decoded
    logged_alone: bool = False  # the same, but in a log, where programs print other numbers alone too
    wordless: bool = False  # it holds no words, but maybe indexes and times
    open_list: Name | None = None  # it goes on with this list, which has held a descriptor
    opcode: str = ""  # it is this SASS instruction


class ChosenNumber(NamedTuple):
    """A number that is taken for a descriptor. `remark` says why, if that was a guess."""

    name: Name
    numeral: Numeral
    remark: Finding | None = None


def chosen(runs: Sequence[NumberRun], context: LineContext, options: Options) -> Iterator[ChosenNumber]:
    """The descriptors of a line, in order. A value that is shown twice, as in a union, counts once."""
    selector = _Selector(runs, context, options)
    spellings: dict[tuple[str, int], str] = {}
    for run in runs:
        choices = selector.chosen_in(run)
        if not run.bracket and not run.name.plural and len(choices) >= 2 and _are_one_value(*choices[-2:]):
            choices.pop()
        for choice in choices:
            numeral, name = choice.numeral, choice.name
            earlier = next((spellings[key] for key in _keys(choice) if key in spellings), None)
            is_listed_again = earlier == numeral.text and (name.has_desc or len(choices) > 1 or context.wordless)
            if earlier is None or name.own or is_listed_again or (run.bracket and len(choices) > 1):
                yield choice
        for choice in choices:
            spellings.update(dict.fromkeys(_keys(choice), choice.numeral.text))


def _are_one_value(first: ChosenNumber, second: ChosenNumber) -> bool:
    """Whether two numbers are one value in hex and in decimal, as gdb shows a register."""
    return first.numeral.marked != second.numeral.marked and bool(set(_keys(first)) & set(_keys(second)))


def _keys(choice: ChosenNumber) -> list[tuple[str, int]]:
    return [(choice.name.member_of, number.value) for number in choice.numeral.meanings]


def readings_for(choice: ChosenNumber, options: Options) -> tuple[Reading, ...]:
    """The readings of a chosen number. A log mixes formats, so its name outranks options that cannot fit it."""
    name, numeral, remark = choice
    remarks = [remark] if remark else []
    plain = Options(None, None, None, None, options.target)
    if name.format and numeral.meanings and (name.role is NameRole.DESCRIPTOR or numeral.words):
        named = options if options.format == name.format else plain._replace(format=name.format)
        try:
            return read_numeral(numeral, named, *remarks)
        except InputError:
            message = f"{quote(name.text)} is {numeral.text}, which exceeds the 32 bits of an instruction descriptor"
            raise unreadable(message, "Check the order of the arguments, and the format that prints them.") from None
    try:
        return read_numeral(numeral, options, *remarks)
    except InputError:
        if not name.has_desc:
            raise
        return read_numeral(numeral, plain, *remarks)


class _Selector:
    """Picks the descriptors among the runs of one line, by their names or else by their looks."""

    def __init__(self, runs: Sequence[NumberRun], context: LineContext, options: Options) -> None:
        self._context, self._options = context, options
        self._is_only_number = sum(len(run.numerals) for run in runs) == 1
        self._has_company = any(
            run.name.role is NameRole.DESCRIPTOR and run.numerals[0].digits >= WHOLE_DIGITS for run in runs
        )

    def chosen_in(self, run: NumberRun) -> list[ChosenNumber]:
        own = [self._choice(run, place) for place in range(len(run.numerals))]
        model = next((choice.numeral for choice in own if choice), None)
        choices = []
        for numeral, choice in zip(run.numerals, own, strict=True):
            if choice:
                choices.append(choice)
            elif self._belongs_in_list(numeral, model, run):
                choices.append(ChosenNumber(run.name, numeral, notes.listed(numeral.text)))
        return choices

    def _choice(self, run: NumberRun, place: int) -> ChosenNumber | None:
        name, numeral, context = run.name, run.numerals[place], self._context
        if name.role is NameRole.DESCRIPTOR and _is_covered_by_name(run, place):
            return ChosenNumber(name, numeral, notes.pointer(numeral.text) if is_pointer(numeral) else None)
        if context.alone and name.role is NameRole.NONE and (self._is_only_number or not is_pointer(numeral)):
            return ChosenNumber(name, numeral)
        if context.logged_alone and numeral.marked and not numeral.value:
            return ChosenNumber(name, numeral)
        if not numeral.meanings:
            is_long = name.role is NameRole.MENTION and numeral.marked and numeral.digits >= WHOLE_DIGITS
            return ChosenNumber(name, numeral) if is_long else None
        if self._options.format in ("tmem", "zero-column-mask"):
            return ChosenNumber(name, numeral) if self._is_of_given_format(name, numeral) else None
        # A name from an earlier line may belong to a list that was cut short.
        if (name.role is NameRole.OTHER and not context.alone) or is_pointer(numeral) or is_time(numeral):
            return None
        if numeral.digits < WORD_DIGITS and not (name.half and numeral.marked):
            return None
        try:
            reading = readings_for(ChosenNumber(name, numeral), self._options)[0]
        except InputError:
            return None
        if not self._is_vouched_for(name, numeral) and not self._looks_right(name, numeral, reading):
            return None
        is_certain = not doubt(reading) and (not numeral.words or context.wordless)
        return ChosenNumber(name, numeral, None if is_certain else notes.unnamed(numeral.text))

    def _is_of_given_format(self, name: Name, numeral: Numeral) -> bool:
        """Whether to take a number as the mask or address that --as asks for. Nearly any value would be legal."""
        if self._options.format == "tmem" and numeral.value >= WORD_LIMIT:
            return False
        is_named = "tmem" in name.text.lower() or "taddr" in name.text.lower()
        return is_named or (self._is_only_number and numeral.marked)

    def _is_vouched_for(self, name: Name, numeral: Numeral) -> bool:
        """Whether the number is as long as a descriptor, and the line is about descriptors or about nothing else."""
        if name.role is NameRole.OTHER:
            return False
        if name.role is NameRole.FIELD:
            return name.has_desc and numeral.value >= WORD_LIMIT and numeral.digits >= WHOLE_DIGITS
        if not name.has_desc and not self._context.wordless:
            return False
        return numeral.digits >= WHOLE_DIGITS or (numeral.marked and bool(numeral.words))

    def _looks_right(self, name: Name, numeral: Numeral, reading: Reading) -> bool:
        if self._options.format in ("smem", "wgmma") and reading.known_mask < WORD_LIMIT:
            return False
        if is_round(reading):
            return False
        return doubt(reading) <= self._doubt_allowed(name, numeral, reading)

    def _doubt_allowed(self, name: Name, numeral: Numeral, reading: Reading) -> int:
        if self._context.opcode:
            # Descriptors are built in uniform registers, among many other constants.
            return int(self._context.opcode == "UMOV" and reading.format == "idesc" and looks_real(reading))
        if name.role is NameRole.OTHER or (name.role is NameRole.FIELD and numeral.words and not name.format):
            return 0
        if numeral.marked:
            return 2 if numeral.value < WORD_LIMIT or numeral.digits >= WHOLE_DIGITS else 1
        if self._context.logged_alone and looks_real(reading):
            return 1
        # Bare digits with one error are a faulty descriptor only if something else speaks for that.
        wants_idesc = "idesc" in (self._options.format, name.format)
        is_full = numeral.digits >= 16 or numeral.text.startswith("0")
        return 1 if self._has_company or wants_idesc or is_full else 0

    def _belongs_in_list(self, numeral: Numeral, model: Numeral | None, run: NumberRun) -> bool:
        """Whether a number that does not look like a descriptor is written like the one beside it, the `model`."""
        if run.name.role is NameRole.OTHER or self._context.opcode:
            return False
        if model is None:
            return run.name == self._context.open_list and run.name.role is NameRole.NONE
        if run.bracket in ("[", "{"):
            return numeral.text == "0" or (numeral.marked == model.marked and not numeral.is_small)
        if numeral.marked != model.marked or is_pointer(numeral) or is_time(numeral):
            return False
        if model.digits >= WHOLE_DIGITS:
            return numeral.digits >= WHOLE_DIGITS or (numeral.marked and not numeral.value)
        return numeral.marked and numeral.digits >= WORD_DIGITS


def _is_covered_by_name(run: NumberRun, place: int) -> bool:
    """Whether a run's name applies to this number: the first, any in brackets, or for a plural any like the first."""
    numeral, first = run.numerals[place], run.numerals[0]
    if not place or run.bracket in ("[", "{", "<"):
        return True
    if run.bracket:
        return not numeral.is_small or not numeral.value
    if run.name.plural:
        return numeral.marked == first.marked or not numeral.is_small or not numeral.value
    return False
