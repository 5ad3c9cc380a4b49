"""Reads a log line by line. For each process it remembers only an open list, a heading, a table and a dump."""

import re
from collections.abc import Iterator, Sequence

from gpudesc.decoding.formats import Options
from gpudesc.decoding.likeness import FoundValue
from gpudesc.decoding.logs.halves import joined_runs
from gpudesc.decoding.logs.memory import MemoryReader
from gpudesc.decoding.logs.names import NO_NAME, Name, NameRole
from gpudesc.decoding.logs.runs import Bracket, NumberRun, RunGatherer
from gpudesc.decoding.logs.sass import sass_instruction
from gpudesc.decoding.logs.selection import ChosenNumber, LineContext, chosen, readings_for
from gpudesc.decoding.logs.tables import LogTable, table_of
from gpudesc.decoding.logs.tokens import Token, TokenKind, tokens_of
from gpudesc.decoding.numbers import EXACT_FLOAT_LIMIT, Numeral, numeral_of
from gpudesc.findings import InputError
from gpudesc.pastes.lines import LogLine, Writer, writer_of
from gpudesc.pastes.prefixes import shared_start
from gpudesc.syntax.text import LINE_LIMIT, line_too_long

# In the output of `cuobjdump -elf`: the heading of a section, and a line of its words or of an entry's index.
_SECTION = r"\.(?:section\s++\.)?(?:text|nv|debug|rela?|note)\b\S*+"
_SECTION_DATA = r"<[-\w,]++>|(?:0x[0-9a-f]{1,8}\b\s*+)+"
_MOST_PROCESSES = 1024


class LogReader:
    """Finds the descriptors in the lines of a log, in which the output of several processes may interleave."""

    def __init__(self, options: Options) -> None:
        self._options = options
        # The processes whose next line may continue an earlier one, the latest last.
        self._readers: dict[Writer, _ProcessReader] = {}
        self._idle = _ProcessReader(options)

    def read(self, line: LogLine) -> Iterator[FoundValue | InputError]:
        """The descriptors of the next line. One that cannot be read is an error in its place, and loses no other."""
        try:
            choices = self._chosen_in(line)
        except InputError as error:
            yield error
            return
        for choice in choices:
            text = (line.prefix + line.text).strip() if len(choices) == 1 else choice.numeral.text
            try:
                yield FoundValue(choice.name.text, text, readings_for(choice, self._options))
            except InputError as error:
                yield error

    def _chosen_in(self, line: LogLine) -> list[ChosenNumber]:
        if len(line.text) > LINE_LIMIT:
            raise line_too_long()
        if not self._readers and not (line.prefix or line.is_logged) and line.text.isalnum():
            # One value a line is the usual input, and needs none of the rules.
            numeral = numeral_of(line.text)
            if numeral and not numeral.floating:
                return [ChosenNumber(NO_NAME, numeral)]
        writer = writer_of(line, self._readers, by_shape=True)
        reader = self._readers.pop(writer, self._idle)
        try:
            return reader.chosen_in(line)
        finally:
            if reader.is_open:
                self._readers[writer] = reader
                if reader is self._idle:
                    self._idle = _ProcessReader(self._options)
                if len(self._readers) > _MOST_PROCESSES:
                    del self._readers[next(iter(self._readers))]


class _ProcessReader:
    """Finds the descriptors in the lines of one process."""

    def __init__(self, options: Options) -> None:
        self._options = options
        self._memory = MemoryReader(options)
        self._brackets: Sequence[Bracket] = ()
        self._heading = NO_NAME
        self._table: LogTable | None = None
        self._table_has_row = self._list_has_descriptor = self._in_section = False
        # The line that began the open list or table.
        self._opening = ""

    @property
    def is_open(self) -> bool:
        """Whether earlier lines bear on how the next is read."""
        return bool(self._table or self._brackets or self._heading.text or self._memory.last_row or self._in_section)

    def chosen_in(self, logged: LogLine) -> list[ChosenNumber]:
        text = self._without_unknown_prefix(logged.text)
        line = text.strip()
        if not line:
            return []
        if self._table and (row := self._table.cells(text) or self._table.cells(logged.prefix + text)):
            self._table_has_row = True
            return self._select([run for name, cell in row for run in _runs_of_cell(name, cell)], LineContext())
        if line[0] == "." and re.fullmatch(_SECTION, line):
            self._in_section = True
        elif self._in_section and re.fullmatch(_SECTION_DATA, line):
            return []
        if instruction := sass_instruction(line):
            opcode, operands = instruction
            runs = [NumberRun(NO_NAME, [numeral]) for numeral in _numerals(list(tokens_of(operands))) if numeral.marked]
            return self._select(runs, LineContext(opcode=opcode))
        if (in_memory := self._memory.chosen_in(line)) is not None and not self._is_in_named_list(in_memory):
            return in_memory
        tokens = list(tokens_of(line))
        if table := table_of(text) or (table_of(logged.prefix + text) if "|" in logged.prefix else None):
            self._table, self._table_has_row, self._opening = table, False, text
        elif self._ends_table(tokens):
            self._table = None
        choices = self._chosen_in_text(line, tokens, has_prefix=bool(logged.prefix) or logged.is_logged)
        self._in_section = self._in_section and not choices
        return choices

    def _is_in_named_list(self, in_memory: list[ChosenNumber]) -> bool:
        """Whether words that look like no descriptors stand under a descriptor's name, and so count after all."""
        name = self._brackets[-1].name if self._brackets else self._heading
        row = self._memory.last_row
        return not in_memory and name.role is NameRole.DESCRIPTOR and row is not None and row.offset is None

    def _without_unknown_prefix(self, text: str) -> str:
        """A line of an open list or table, without the words that it shares with the line that opened that."""
        if not (self._table or self._brackets or self._heading.text):
            return text
        prefix = shared_start(text, self._opening)
        is_prefix = re.search(r"[^\W\d]", prefix) and "desc" not in prefix.lower()
        rest = text[len(prefix) :]
        is_continued = self._table or not any(token.kind is TokenKind.WORD for token in tokens_of(rest))
        return rest if is_prefix and is_continued else text

    def _ends_table(self, tokens: list[Token]) -> bool:
        """Whether a line that is no row ends the table. Other output may come between rows of CSV or Markdown."""
        if not self._table or (self._table_has_row and self._table.delimiter != " "):
            return False
        return any(token.kind in (TokenKind.WORD, TokenKind.NUMBER) for token in tokens)

    def _chosen_in_text(self, line: str, tokens: list[Token], *, has_prefix: bool) -> list[ChosenNumber]:
        code = _before(tokens, TokenKind.COMMENT) or tokens
        is_wordless = not any(token.kind is TokenKind.WORD for token in code)
        if not _continues_list(line, code):
            self._brackets = ()
        if not is_wordless or (self._heading.role is not NameRole.DESCRIPTOR and not line.startswith("- ")):
            self._heading = NO_NAME
        in_list = bool(self._brackets or self._heading.text)
        list_name = self._brackets[-1].name if self._brackets else self._heading
        gatherer = RunGatherer(tokens, self._brackets, self._heading)
        runs = list(gatherer.runs())
        is_alone = is_wordless and _are_alone(code, runs, in_list=in_list)
        context = LineContext(
            alone=is_alone and not has_prefix,
            logged_alone=is_alone and has_prefix,
            wordless=is_wordless,
            open_list=list_name if in_list and self._list_has_descriptor else None,
        )
        choices = self._select(runs, context)
        self._list_has_descriptor = bool(choices) or (context.open_list is not None and not runs)
        self._brackets = gatherer.brackets
        if not is_wordless:
            self._heading = gatherer.waiting_name
            if not self._table:
                self._opening = line
        return choices

    def _select(self, runs: list[NumberRun], context: LineContext) -> list[ChosenNumber]:
        return list(chosen(joined_runs(runs, self._options), context, self._options)) if runs else []


def _runs_of_cell(column: Name, cell: str) -> Iterator[NumberRun]:
    tokens = list(tokens_of(cell))
    if column.role is NameRole.DESCRIPTOR:
        # Under a descriptor's name, digits in groups are one number.
        named = list(tokens_of(f"desc={cell}"))[2:]
        tokens = named if len(named) == 1 else tokens
    has_words = any(token.kind is TokenKind.WORD for token in tokens)
    return RunGatherer(tokens, heading=NO_NAME if has_words else column).runs()


def _numerals(tokens: list[Token]) -> list[Numeral]:
    return [token.numeral for token in tokens if token.numeral]


def _before(tokens: list[Token], kind: TokenKind) -> list[Token]:
    end = next((place for place, token in enumerate(tokens) if token.kind is kind), len(tokens))
    return tokens[:end]


def _continues_list(line: str, code: list[Token]) -> bool:
    """Whether a line has only numbers, keys or a comment. Any other ends a list, since logs leave brackets open."""
    if line.startswith(('"', "'", "{", "//", "#")):
        return True
    return not any(token.kind is TokenKind.WORD for token in _before(code, TokenKind.CLOSE))


def _are_alone(code: list[Token], runs: list[NumberRun], *, in_list: bool) -> bool:
    """Whether a line without words holds one number, or only numbers that show their base."""
    numerals = _numerals(code)
    if len(numerals) != sum(len(run.numerals) for run in runs):
        return False
    if all(numeral.marked for numeral in numerals):
        return True
    if any(
        token.kind is TokenKind.ASIDE or (token.kind is TokenKind.FRAGMENT and token.text[0] != "$") for token in code
    ):
        return False
    if len(numerals) == 2 and len(runs) == 1 and (runs[0].colon or runs[0].bracket in ("{", "<")):
        return not any(numeral.is_small for numeral in numerals)
    first = numerals[0]
    if first.is_small and code[0].kind is TokenKind.COMMENT:
        return False
    if first.floating and not first.value:
        return len(numerals) == 1 and first.digits >= len(str(EXACT_FLOAT_LIMIT))
    return len(numerals) == 1 and not (in_list and first.is_small)
