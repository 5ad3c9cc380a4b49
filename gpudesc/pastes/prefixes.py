"""The prefixes that loggers, launchers and tools put before a line, and the process that a prefix names.

A prefix is a run of fields in any order: times, levels, ranks, source lines and so on. Only what cannot be data counts
as a field, so `swizzle: ` and `train.gemm: ` both stay in the text. A reader that knows where its own data begins takes
whatever is left before that as a prefix too, and finds it on the next lines with `pattern_of` or `shared_start`.
"""

import functools
import itertools
import re
from collections.abc import Iterator, Sequence

# The ranks, pids and hosts that a prefix names, outermost first. It is empty if the prefix names none.
Process = tuple[str, ...]

LONGEST_PREFIX = 400
TIME = r"\d\d?:\d\d:\d{2,3}+(?:[.,]\d{1,9}+)?"

_LEVEL = r"(?:TRACE|DEBUG|INFO|NOTICE|WARN(?:ING)?|ERROR|CRITICAL|FATAL)\b"
_SOURCE = r"[\w./-]+\.(?:py|c[cu]?|[ch]pp|h|cuh|rs|go|log|txt|out|err|ptx|ll|mlir|sass)[:-]\d++"
_RANK_WORD = r"(?:(?<![a-zA-Z])|(?=[A-Z][a-z]))(?i:pid|rank|[tdpe]p|worker|process|thread(?=-)|default|gpu|gw)"
_RANK = rf"{_RANK_WORD}(?:[=_-]|:?[ ]++)?\d++"
_HOST = r"(?:\d{1,3}(?:\.\d{1,3}){3}|(?:node|host|dgx|nid|compute|trainer|[a-z]\w*+-)[\w.-]*\d)"
_POD = r"[a-z][-a-z\d]*-[a-f\d]{4,10}+-[a-z\d]{4,5}+(?=[ ])"
_CONTAINER = r"[a-z][\w.-]*[-_]\d++(?=[ ]++\|)|[a-z][\w.@-]{2,}+(?=[ ]{2,}+\|(?!.*[ ]\|[ ]))"
# mpirun and Horovod tag a line with its rank and stream, and Open MPI its own messages with a host and a pid.
_MPI_TAG = r"\[[^\s\[\]]{1,80}+\]<std\w++>|\[[a-z][\w.-]*+:\d{4,}+\]"
# In code, a word and a colon that end the line are a label.
_NO_LABEL = r"(?!:(?:$|\s++;[ ]preds))"
# Words that say what the number after them is, and so are never part of a prefix.
_NO_DATA = r"(?![\w.\[]*?(?i:desc|opaque|hash|seed|mask|ptr|addr))"

# Fields that prove the words before them to be part of the prefix too, as in `myapp [INFO]`.
_CERTAIN_FIELD = rf"""
    # syslog and journald: the time, the host and the program
    [A-Z][a-z]{{2}}[ ]++\d++[ ]{TIME}[ ]\S++[ ][\w./@-]++(?:\[\d++\])?(?=:)
  | {_NO_DATA}[\w.@-]++\[\d{{3,}}+\](?=:)
    # a time with its date, which glog begins with the level, and the thread or the year after it
  | (?:(?:[IWEF]?\d[-/.\d]{{2,9}}+|[A-Z][a-z]{{2}}[ ]++\d++)[-T_ ])?{TIME}(?:Z|[-+][\d:]{{4,5}}|[ ][AP]M)?
    (?:[ ]++\d++(?=[ ]++(?:{_LEVEL}|{_SOURCE})|\[))?(?![^\s:|\[])
  | {_LEVEL}(?::[\w.]++(?=:)|{_NO_LABEL}(?![^\s:|]))
  | {_SOURCE}(?:[-\]]|:\d{{1,3}}+(?=:[ ]))?
  | [\w.]++:[\w<>]++:\d++(?=[ ]-(?!\S)) | (?<=-[ ])[a-z_][\w.]*+(?=[ ]-(?!\S))   # a logger's name before a dash
  | (?:root|__main__|\w++::[\w:]+)(?=:[ ]) | (?<=\|[ ])[a-z_]++\.[\w.]++(?=[ ]\|)   # names that only a logger has
  | [\w.-]++:\d++:\d++[ ]\[\d++\]                                           # NCCL
  | {_MPI_TAG}
  | \{{{_SOURCE}\}} | ==\d++==                                                  # Airflow and Valgrind
  | [\[(] (?=[^\[\]()]*?(?:\d:\d\d|(?i:\b{_LEVEL})|{_RANK}|\.\w++:\d|\bpod/) | [EWID]\] | [ ]*+\d++\.\d{{3,}}+\])
    (?>(?:(?!0x|desc\w*+[ ]?[=:])[^\[\]()"'%]){{1,120}}) [\])] (?![,;])         # brackets around any of these
  | {_RANK}{_NO_LABEL}(?:/\d++)?(?![^\s:|])
"""
# Fields that count only at the start of the line or directly after another field.
_LEADING_FIELD = rf"""
    # a quotation, a box, compute-sanitizer, a Unix time, pytest and BuildKit
    >++(?!\S) | │ | ={{9}}(?!\S) | 1\d{{9}}\.\d{{3,9}}+(?=[ ]) | E(?=[ ]{{3}}|$) | \#\d++[ ]\d++\.\d++
  | std(?:out|err)[ ][FP]\b | \d\d[OE]\b\+? | \#\#\[debug\]                 # Kubernetes, GitLab and GitHub
  | {_NO_DATA}(?:{_CONTAINER}) | {_NO_DATA}{_HOST}(?=:){_NO_LABEL} | {_POD}
    # a line number, or the rank with which srun and MPICH label a line
  | (?<=[ ])\d{{1,6}}+(?=\t) | \d{{1,6}}+(?:→|(?=[ ][|│])) | \[\d{{1,5}}+\](?=:?[ ](?![ ]*+=)|$)
  | (?:\d{{1,3}}+|[1-9]\d{{3,5}}+(?!:\s*+[\da-f]{{2,}}+\b))(?=:(?!\d{{1,4}}\b)){_NO_LABEL}
"""
_WORD = rf"{_NO_DATA}(?:[^\W\d][\w.@/-]*+|\[[\w./ -]{{1,60}}+\]|<\w++>)"
_SEPARATOR = r"(?::(?!:)|(?<!Z)[ ]++[-|](?!\S))?"
_PREFIX = rf"""(?x)
    (?:[^\t]*+\t[^\t]*+\t(?=\d{{4}}-))?                                       # the job and the step of `gh run view`
    (?>(?:[ \t]*+(?:{_LEADING_FIELD}|(?:{_WORD}{_SEPARATOR}[ \t]*+){{0,4}}?(?:{_CERTAIN_FIELD})){_SEPARATOR})+)
    (?:[ ]?(?=\[(?:[a-zA-Z_]|\d++/\d)){_WORD}(?![,;]){_SEPARATOR}){{0,3}}[ \t]?
"""
# Most lines of code and of data show at once that they have no prefix.
_NO_PREFIX = re.compile(r"""\s*+(?:[.%@!$;{}"']|/[/*]|0x|(?!rank|pid)\w++[ ]?=|$)""")
_PROCESS = rf"""(?x)
    {_RANK} | (?<![^\s=]){_HOST}(?![^:)\s,]) | (?<!\S)(?:{_CONTAINER}|{_POD})
  | {_MPI_TAG} | pod/[^\]]++
    # the pid that Valgrind, journald, NCCL and glog print
  | ==\d++== | (?<=\w\[)\d{{3,}}+(?=\]:) | (?<![\w.-])[\w.-]++:\d++(?=:\d++[ ]\[\d) | (?<=[ ])\d++(?=[ ]{_SOURCE}\])
"""
# Parts of a prefix that change from line to line.
_VARYING = rf"\b(?:[a-zA-Z_]*+\d\w*+|[a-f]{{6,}}+\b|{_LEVEL})"
_MOST_WORDS = 24


@functools.cache
def _compiled(pattern: str) -> re.Pattern[str]:
    """These patterns are slow to compile, and most runs need none of them."""
    return re.compile(pattern)


def prefix_of(line: str) -> str:
    """The known fields with which a line begins, and one space after them."""
    match = None if _NO_PREFIX.match(line) else _compiled(_PREFIX).match(line, 0, LONGEST_PREFIX)
    return match[0] if match else ""


def process_of(prefix: str) -> Process:
    return tuple(_compiled(_PROCESS).findall(prefix[:LONGEST_PREFIX])) if prefix else ()


def shape_of(prefix: str) -> str:
    """What the prefixes of one logging statement have in common."""
    return "".join(_compiled(_VARYING).sub("0", prefix).split())


def pattern_of(prefix: str) -> str:
    """A pattern for the prefixes that have this one's shape. grep marks lines of context with - in place of :."""
    pattern = r"\s*+"
    for varying, other in re.findall(rf"({_VARYING})|(\s++|.)", prefix.strip()):
        if varying:
            pattern += r"\w++"
        elif other.isspace():
            pattern += r"\s*+"
        else:
            pattern += "[-:]" if other in "-:" else re.escape(other)
    return pattern


def shared_start(line: str, earlier: str) -> str:
    """The whole fields with which a line begins just as an earlier one does, apart from numbers and spacing."""
    end = 0
    ours, theirs = (re.finditer(rf"({_VARYING})|(\s++)|.", text[:LONGEST_PREFIX]) for text in (line, earlier))
    for own, other in zip(ours, theirs, strict=False):
        if own[0] != other[0] and not (own.lastindex and own.lastindex == other.lastindex):
            break
        if own[0].isspace() or own[0] in "]:|>":
            end = own.end()
    return line[:end]


def recurring_words(prefixes: Sequence[str]) -> Iterator[list[str]]:
    """Words that may name a process in prefixes of an unknown form, since they change and then come back.

    Each result has the word that every prefix has at one position.
    """
    words = {prefix: re.findall(rf"{TIME}|\w+", prefix)[:_MOST_WORDS] for prefix in set(prefixes)}
    for index in range(max(map(len, words.values()), default=0)):
        word_of = {prefix: own[index] if index < len(own) else "" for prefix, own in words.items()}
        column = [word_of[prefix] for prefix in prefixes]
        runs = [word for word, _ in itertools.groupby(column)]
        if len(runs) > len(set(runs)):
            yield column
