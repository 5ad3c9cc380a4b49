"""Groups the numbers of a line into runs, and finds the name of each run."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from gpudesc.decoding.logs.names import NO_NAME, Name, NameRole, is_qualifier, name_of
from gpudesc.decoding.logs.tokens import END, Token, TokenKind
from gpudesc.decoding.numbers import WORD_DIGITS, Numeral

_PHRASE_WORDS = 6
_WORD_LENGTH = 80
_DEPTH = 16
_UNITS = re.compile(r"bytes|[kmg]i?b|[mun]s|sec(?:onds)?|cycles|elements|times|flops|tokens")
_WRAPPERS = re.compile(r"(?:.*\.)?(?:tensor|array|list|tuple|hex|some)|.*(?:cast|vector)", re.I)
_CLOSERS = {"(": ")", "[": "]", "{": "}", "<": ">"}


class NumberRun(NamedTuple):
    """Numbers that follow each other with no word between.

    `bracket` is the one that they stand in, and `colon` says that colons part them.
    """

    name: Name
    numerals: list[Numeral]
    bracket: str = ""
    colon: bool = False


class Bracket(NamedTuple):
    """An open bracket, with the name that its numbers get and the words that made that name."""

    opener: str
    name: Name
    phrase: tuple[str, ...]


class RunGatherer:
    """Builds the runs from the tokens of one line. `brackets` and `heading` are what earlier lines left open."""

    def __init__(self, tokens: Sequence[Token], brackets: Sequence[Bracket] = (), heading: Name = NO_NAME) -> None:
        self.brackets = list(brackets)
        self._tokens, self._heading = tokens, heading
        self._word_count = sum(token.kind is TokenKind.WORD for token in tokens)
        self._runs: list[NumberRun] = []
        self._run_is_open = False
        self._phrase: list[str] = []
        # The names before a parallel assignment, as in `hi, lo = ...`.
        self._parallel: list[str] = []
        self._parallel_runs: dict[int, list[str]] = {}
        self._assign = ""
        self._detached = False
        self._scope = self._last_descriptor = NO_NAME

    def runs(self) -> Iterator[NumberRun]:
        for place, token in enumerate(self._tokens):
            self._take(token, place)
        for place, run in enumerate(self._runs):
            yield from _one_run_for_each_name(run, self._parallel_runs.get(place, []))

    @property
    def waiting_name(self) -> Name:
        """The name that ends the line without a value."""
        if self._phrase and (self._assign or len(self._tokens) == 1):
            return self._name()
        return NO_NAME

    def _token(self, place: int) -> Token:
        return self._tokens[place] if 0 <= place < len(self._tokens) else END

    def _take(self, token: Token, place: int) -> None:
        match token.kind:
            case TokenKind.NUMBER if token.numeral:
                self._number(token.numeral, place)
            case TokenKind.WORD:
                self._word(token.text[-_WORD_LENGTH:], place)
            case TokenKind.ASIDE:
                self._aside(token, place)
            case TokenKind.ASSIGN | TokenKind.ARROW:
                self._assign = token.text
            case TokenKind.SEPARATOR:
                self._detached = bool(self._phrase)
            case TokenKind.OPEN:
                self._open(token)
            case TokenKind.CLOSE if self.brackets and _CLOSERS[self.brackets[-1].opener] == token.text:
                self._close(place)
            case TokenKind.COMMENT if self._token(place + 1).attached:
                pass
            case TokenKind.FRAGMENT if self._token(place + 1).kind is TokenKind.ASSIGN:
                pass
            case TokenKind.COMMENT | TokenKind.OPERATOR | TokenKind.FRAGMENT:
                self._forget()

    def _forget(self) -> None:
        self._phrase, self._parallel, self._assign = [], [], ""
        self._run_is_open = self._detached = False

    def _name(self) -> Name:
        outer = self.brackets[-1].name if self.brackets else NO_NAME
        if not self._phrase:
            return outer if self.brackets else self._heading
        if outer.role is not NameRole.DESCRIPTOR:
            outer = self._scope
        name = name_of(tuple(self._phrase), outer)
        if self._detached and name.role is NameRole.DESCRIPTOR:
            # A comma assigns in the row `desc_a,0x0`, but not in the call `f(desc_a, 0x0)`.
            return name if self._word_count == len(self._phrase) else name._replace(role=NameRole.MENTION)
        if self._detached:
            return NO_NAME
        if name.role is NameRole.NONE and self._last_descriptor.has_desc and all(map(is_qualifier, self._phrase)):
            return name._replace(role=NameRole.MENTION, has_desc=True, format=self._last_descriptor.format)
        return name

    def _word(self, word: str, place: int) -> None:
        following = self._token(place + 1)
        if self._assign and following.kind is TokenKind.OPEN and _WRAPPERS.fullmatch(word):
            return
        if self._assign == ":" and self._phrase and name_of((self._phrase[-1],)).half and name_of((word,)).half:
            self._detached = True
        elif self._assign == ":" and self._phrase and (name := self._name()).role is NameRole.DESCRIPTOR:
            # In `descs: a=1 b=2` the colon does the work of a bracket.
            self._scope, self._phrase = name, []
        elif self._assign == "=":
            self._phrase = []
        self._parallel = [*self._parallel[-_PHRASE_WORDS:], word] if self._detached else [word]
        self._phrase = [*self._phrase[1 - _PHRASE_WORDS :], word]
        self._assign = ""
        self._run_is_open = self._detached = False

    def _aside(self, token: Token, place: int) -> None:
        words = re.findall(r"\w+", token.text)
        follows_number = self._run_is_open and self._token(place - 1).kind is TokenKind.NUMBER
        leads_to_value = self._token(place + 1).kind is TokenKind.ASSIGN
        is_named_half = bool(self._runs) and bool(self._runs[-1].name.half)
        half = name_of((words[0],)).half if len(words) == 1 else ""
        if half and follows_number and not leads_to_value and not is_named_half:
            self._name_last_number(half)
        elif token.text.endswith("*)"):
            self._phrase.append("pointer")
        elif (
            len(words) > 1 and re.fullmatch(r".\w[\w.]*(?: ?[,:/|] ?\w[\w.]*)+.", token.text) and words[0][0].isalpha()
        ):
            self._parallel = words
        elif len(words) == 1 and (half or name_of((words[0],)).own):
            self._phrase.append(words[0])
        elif self._phrase and token.attached and token.text.startswith("["):
            self._phrase[-1] = (self._phrase[-1] + token.text)[:_WORD_LENGTH]
        del self._phrase[:-_PHRASE_WORDS]

    def _name_last_number(self, half: str) -> None:
        """Marks the last number as a half, as in `0x10040 (lo)`."""
        run = self._runs.pop()
        *earlier, last = run.numerals
        if earlier:
            self._runs.append(run._replace(numerals=earlier))
        self._runs.append(NumberRun(run.name._replace(half=half, stem=""), [last]))
        self._forget()

    def _open(self, token: Token) -> None:
        name, parallel = self._name(), self._parallel
        is_call = token.text == "(" and token.attached and self._phrase and not self._assign
        if is_call and name.role is NameRole.DESCRIPTOR and not re.search(r"(?:^|\W)[A-Z]\w*$", self._phrase[-1]):
            # `make_desc(0x400)` is a function, where `SmemDesc(0x400)` is a type.
            name = name._replace(role=NameRole.MENTION)
        if len(self.brackets) < _DEPTH:
            self.brackets.append(Bracket(token.text, name, tuple(self._phrase)))
        self._forget()
        self._parallel = parallel

    def _close(self, place: int) -> None:
        bracket = self.brackets.pop()
        self._forget()
        if self._token(place + 1).kind in (TokenKind.ASSIGN, TokenKind.ARROW):
            # In `desc (tile 0x400): ...` the name is still waiting for its value.
            self._phrase = list(bracket.phrase)

    def _number(self, numeral: Numeral, place: int) -> None:
        following = self._token(place + 1)
        is_short = not numeral.marked and numeral.digits < WORD_DIGITS
        is_key = following.kind is TokenKind.ASSIGN and (is_short or numeral.digits <= 2)
        if is_key and (self._assign != "=" or not self._phrase):
            self._skip_index()
            return
        if self._run_is_open:
            run = self._runs[-1]
            run.numerals.append(numeral)
            if self._token(place - 1).text == ":":
                self._runs[-1] = run._replace(colon=True)
            return
        name = self._name()
        has_unit = _UNITS.fullmatch(following.text.lower()) and self._token(place + 2).kind is not TokenKind.ASSIGN
        if has_unit and not numeral.marked:
            name = name._replace(role=NameRole.OTHER)
        elif is_short and name.role is NameRole.DESCRIPTOR and not self._is_short_value(numeral, name, place):
            if following.kind is TokenKind.NUMBER:
                return
            name = name._replace(role=NameRole.MENTION)
        if name.has_desc:
            self._last_descriptor = name
        if len(self._parallel) > 1:
            self._parallel_runs[len(self._runs)] = self._parallel
        self._runs.append(NumberRun(name, [numeral], self.brackets[-1].opener if self.brackets else ""))
        self._forget()
        self._run_is_open = True

    def _skip_index(self) -> None:
        """Passes over an index. A descriptor's name goes on to the next number; any other, as in `pid 7:`, ends."""
        if self._name().has_desc and self._phrase:
            self._phrase = self._phrase if self._name().role is NameRole.DESCRIPTOR else self._phrase[:-1]
        else:
            self._forget()

    def _is_short_value(self, numeral: Numeral, name: Name, place: int) -> bool:
        """Whether a few digits under a descriptor's name are its value, and not an index or a count."""
        following = self._token(place + 1)
        starts_prose = following.kind is TokenKind.WORD and not self._starts_name(place + 1)
        if not numeral.is_small:
            return self._assign == "=" or not starts_prose
        if not self._phrase:
            is_whole_list = name.plural and len(self.brackets) == 1
            in_tuple = bool(self.brackets) and self.brackets[-1].opener == "(" and not is_whole_list
            return not in_tuple or (not numeral.value and following.kind is TokenKind.CLOSE) or len(self._parallel) > 1
        if following.numeral and not following.numeral.is_small:
            return self._assign == "=" or (name.plural and not numeral.value)
        if name.plural:
            return not numeral.value and (bool(following.numeral) or following.kind is TokenKind.SEPARATOR)
        if self._assign == "=":
            return True
        if self._assign:
            return not numeral.value or not starts_prose
        return not numeral.value and (
            following.kind in (TokenKind.END, TokenKind.SEPARATOR) or name_of((following.text[:80],)).own
        )

    def _starts_name(self, place: int) -> bool:
        """Whether the word here leads to a value, as `smem desc A =` does and `tests passed` does not."""
        for token in self._tokens[place : place + _PHRASE_WORDS]:
            if token.kind not in (TokenKind.WORD, TokenKind.ASIDE):
                return token.kind in (TokenKind.ASSIGN, TokenKind.NUMBER, TokenKind.FRAGMENT)
        return False


def _one_run_for_each_name(run: NumberRun, words: list[str]) -> list[NumberRun]:
    """Splits a parallel assignment, such as `desc (hi, lo) = (1, 2)`, into one run for each name."""
    words = words[-len(run.numerals) :]
    if len(words) != len(run.numerals) or len(words) < 2 or run.name.plural:
        return [run]
    outer = run.name._replace(half="", role=NameRole.DESCRIPTOR) if run.name.has_desc else NO_NAME
    names = [name_of((word,), outer) for word in words]
    telling = sum(bool(name.half or name.own) for name in names)
    if telling < 2 and (not telling or run.name.own):
        return [run]
    names = [name._replace(own=True) if outer.own else name for name in names]
    return [NumberRun(name, [numeral]) for name, numeral in zip(names, run.numerals, strict=True)]
