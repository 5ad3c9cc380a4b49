"""Reads a log line by line, remembering only an open list, a heading and a table's header."""

from collections.abc import Iterator, Sequence

from gpudesc.decoding.formats import Options
from gpudesc.decoding.found import Found
from gpudesc.decoding.logs.escapes import unescaped_lines
from gpudesc.decoding.logs.halves import joined_runs
from gpudesc.decoding.logs.listings import dump_run, sass_instruction
from gpudesc.decoding.logs.names import NO_NAME, Name, Role
from gpudesc.decoding.logs.runs import Bracket, Gatherer, Run
from gpudesc.decoding.logs.selection import Choice, Setting, chosen, readings_for
from gpudesc.decoding.logs.tables import Table, table_of
from gpudesc.decoding.logs.tokens import Sort, Token, tokens_of
from gpudesc.decoding.numbers import EXACT_FLOAT_LIMIT, Numeral, numeral_of
from gpudesc.findings import InputError, unreadable
from gpudesc.phrases import quote
from gpudesc.syntax.text import LINE_LIMIT, clean, line_too_long


class LogReader:
    def __init__(self, options: Options) -> None:
        self._options = options
        self._brackets: Sequence[Bracket] = ()
        self._heading = NO_NAME
        self._table: Table | None = None
        self._table_has_row = self._list_has_descriptor = False

    def read(self, line: str) -> Iterator[Found | InputError]:
        """The descriptors of the next line. One that cannot be read is an error in its place, and loses no other."""
        if len(line) > LINE_LIMIT:
            yield line_too_long()
            return
        choices: list[Choice] = []
        for part in clean(line).split("\n"):
            for text, is_wrapping in unescaped_lines(part):
                reader = LogReader(self._options) if is_wrapping else self
                try:
                    choices += reader.choices_in(text)
                except InputError as error:
                    yield error
        for choice in choices:
            text = line.strip() if len(choices) == 1 else choice.numeral.text
            try:
                yield Found(choice.name.text, text, readings_for(choice, self._options))
            except InputError as error:
                yield error

    def choices_in(self, text: str) -> list[Choice]:
        line = text.strip()
        if not line:
            return []
        is_fresh = not (self._table or self._brackets or self._heading.text)
        if is_fresh and line.isalnum() and (numeral := numeral_of(line)) and not numeral.floating:
            # One value a line is the usual input, and needs none of the rules.
            return [Choice(NO_NAME, numeral)]
        if self._table and (row := self._table.cells(text)):
            self._table_has_row = True
            return self._select([run for name, cell in row for run in _runs_of_cell(name, cell)], Setting())
        if dump := dump_run(line, self._options):
            return [Choice(dump.name, numeral) for numeral in dump.numerals]
        if instruction := sass_instruction(line):
            opcode, operands = instruction
            runs = [Run(NO_NAME, [numeral]) for numeral in _numerals(list(tokens_of(operands))) if numeral.marked]
            return self._select(runs, Setting(opcode=opcode))
        tokens = list(tokens_of(line))
        if table := table_of(text):
            self._table, self._table_has_row = table, False
        elif self._ends_table(tokens):
            self._table = None
        return self._choices_in_text(line, tokens)

    def _ends_table(self, tokens: list[Token]) -> bool:
        """Other output may come between rows, but a header that no row follows was only a sentence."""
        if not self._table or (self._table_has_row and self._table.delimiter != " "):
            return False
        return any(token.sort in (Sort.WORD, Sort.NUMBER) for token in tokens)

    def _choices_in_text(self, line: str, tokens: list[Token]) -> list[Choice]:
        code = _before(tokens, Sort.COMMENT) or tokens
        is_wordless = not any(token.sort is Sort.WORD for token in code)
        if not _continues_list(line, code):
            self._brackets = ()
        if not is_wordless or (self._heading.role is not Role.DESCRIPTOR and not line.startswith("- ")):
            self._heading = NO_NAME
        in_list = bool(self._brackets or self._heading.text)
        list_name = self._brackets[-1].name if self._brackets else self._heading
        gatherer = Gatherer(tokens, self._brackets, self._heading)
        runs = list(gatherer.runs())
        setting = Setting(
            alone=is_wordless and _are_alone(code, runs, in_list=in_list),
            wordless=is_wordless,
            open_list=list_name if in_list and self._list_has_descriptor else None,
        )
        choices = self._select(runs, setting)
        self._list_has_descriptor = bool(choices) or (setting.open_list is not None and not runs)
        self._brackets = gatherer.brackets
        if not is_wordless:
            self._heading = gatherer.waiting_name
        return choices

    def _select(self, runs: list[Run], setting: Setting) -> list[Choice]:
        return list(chosen(joined_runs(runs, self._options), setting, self._options)) if runs else []


def read_argument(text: str, options: Options) -> list[Found | InputError]:
    """The only number in a text, whatever its name and looks; or else its descriptors, as in a log."""
    runs = joined_runs(Gatherer(list(tokens_of(clean(text).strip()))).runs(), options)
    choices = [Choice(run.name, numeral) for run in runs for numeral in run.numerals]
    if len(choices) == 1 and "\\" not in text and not dump_run(text, options):
        return [Found(choices[0].name.text, text, readings_for(choices[0], options))]
    if results := list(LogReader(options).read(text)):
        return results
    problem = "no value that looks like a descriptor" if choices else "no number"
    hint = "Give hex such as 0x4000404000010040, or decimal. To read a log, use gpudesc decode < FILE."
    raise unreadable(f"{problem} in {quote(text)}", hint)


def _runs_of_cell(column: Name, cell: str) -> Iterator[Run]:
    tokens = list(tokens_of(cell))
    if column.role is Role.DESCRIPTOR:
        # Under a descriptor's name, digits in groups are one number.
        named = list(tokens_of(f"desc={cell}"))[2:]
        tokens = named if len(named) == 1 else tokens
    has_words = any(token.sort is Sort.WORD for token in tokens)
    return Gatherer(tokens, heading=NO_NAME if has_words else column).runs()


def _numerals(tokens: list[Token]) -> list[Numeral]:
    return [token.numeral for token in tokens if token.numeral]


def _before(tokens: list[Token], sort: Sort) -> list[Token]:
    end = next((place for place, token in enumerate(tokens) if token.sort is sort), len(tokens))
    return tokens[:end]


def _continues_list(line: str, code: list[Token]) -> bool:
    """Logs leave brackets open, so a list ends at the first line that is neither numbers, keys nor a comment."""
    if line.startswith(('"', "'", "{", "//", "#")):
        return True
    return not any(token.sort is Sort.WORD for token in _before(code, Sort.CLOSE))


def _are_alone(code: list[Token], runs: list[Run], *, in_list: bool) -> bool:
    """Whether a line without words holds one number, or only numbers that show their base."""
    numerals = _numerals(code)
    if len(numerals) != sum(len(run.numerals) for run in runs):
        return False
    if all(numeral.marked for numeral in numerals):
        return True
    if any(token.sort is Sort.ASIDE or (token.sort is Sort.FRAGMENT and token.text[0] != "$") for token in code):
        return False
    if len(numerals) == 2 and len(runs) == 1 and (runs[0].colon or runs[0].bracket in ("{", "<")):
        return not any(numeral.is_small for numeral in numerals)
    first = numerals[0]
    if first.is_small and code[0].sort is Sort.COMMENT:
        return False
    if first.floating and not first.value:
        return len(numerals) == 1 and first.digits >= len(str(EXACT_FLOAT_LIMIT))
    return len(numerals) == 1 and not (in_list and first.is_small)
