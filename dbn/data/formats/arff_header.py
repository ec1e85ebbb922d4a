"""The declarations on top of an ARFF or KEEL file, and the words that its lines are made of."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import groupby

from dbn.data.columns.cells import find_column
from dbn.errors import InputError

from .raw_table import column_names, written_names

_QUOTED = r"""(?<![^\s,{])(?:'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+")"""
_TOKEN = re.compile(rf"{_QUOTED}|[{{}},]|%.*|[^\s,{{}}%]+")
_TOKEN_WITH_PERCENT = re.compile(rf"{_QUOTED}|[{{}},]|%.*|[^\s,{{}}]+")
_JAVA_DATE = {"yyyy": "%Y", "yy": "%y", "MMMM": "%B", "MMM": "%b", "MM": "%m", "M": "%m"}
_JAVA_DATE |= {"d": "%d", "H": "%H", "h": "%I", "m": "%M", "s": "%S", "S": "%f", "a": "%p"}
_JAVA_DATE |= {"EEEE": "%A", "E": "%a", "D": "%j", "Z": "%z", "X": "%z", "z": "%Z", "y": "%Y"}


@dataclass
class Attribute:
    name: str
    kind: str  # numeric, nominal, string or date
    values: list[str] = field(default_factory=list)
    date_format: str | None = None  # for strptime; None is ISO 8601

    @property
    def zero(self) -> str:
        """What a sparse row means by leaving it out."""
        return "0" if self.kind == "numeric" else next(iter(self.values), "")


@dataclass
class Header:
    attributes: list[Attribute]
    inputs: list[str]  # KEEL's
    outputs: list[str]
    n_lines: int
    written_names: dict[str, str]


def tokens(line: str, keeps_percent: bool = True) -> list[str]:
    """Up to a comment. Weka starts one even in the middle of a word, and KEEL does not."""
    found = (_TOKEN_WITH_PERCENT if keeps_percent else _TOKEN).findall(line)
    return found[:-1] if found and found[-1].startswith("%") else found


def between_commas(words: list[str]) -> list[list[str]]:
    groups: list[list[str]] = [[]]
    for word in words:
        if word == ",":
            groups.append([])
        else:
            groups[-1].append(word)
    return groups


def unquoted(words: list[str]) -> str:
    def plain(word: str) -> str:
        if len(word) < 2 or word[0] not in "'\"" or word[0] != word[-1]:
            return word
        return re.sub(r"\\(.)", lambda match: " " if match[1] in "nrt" else match[1], word[1:-1])

    return " ".join(map(plain, words))


def read_header(lines: Iterator[str]) -> Header:
    attributes, roles = [], dict[str, list[str]]()
    for number, line in enumerate(lines, 1):
        if not (words := tokens(line)):
            continue
        if (keyword := words[0].lower()) == "@data":
            break
        if keyword == "@attribute":
            attributes.append(_attribute(words[1:], number))
        elif keyword in ("@input", "@inputs", "@output", "@outputs"):
            named = [unquoted(group) for group in between_commas(words[1:]) if group]
            roles.setdefault(keyword.rstrip("s"), []).extend(named)
        elif not keyword.startswith("@"):
            raise InputError(
                f"Line {number} comes before @data, and cannot be read as a declaration."
            )
    else:
        raise InputError("It has no line @data, so it cannot be read as ARFF or KEEL.")
    if not attributes:
        raise InputError("It declares no @attribute.")
    declared = [attribute.name for attribute in attributes]
    names = column_names(declared, len(declared))
    for attribute, name in zip(attributes, names, strict=True):
        attribute.name = name
    inputs, outputs = (_declared(roles.get(role, []), names) for role in ("@input", "@output"))
    return Header(attributes, inputs, outputs, number, written_names(declared))


def _declared(wanted: list[str], names: list[str]) -> list[str]:
    exact, found = set(names), []
    for name in wanted:
        if not (match := name if name in exact else find_column(name, names)):
            raise InputError(f"@inputs or @outputs names {name[:40]!r}, which is no @attribute.")
        found.append(match)
    return found


def _attribute(words: list[str], line: int) -> Attribute:
    """A range after the type is passed over, as Weka does."""
    for position, word in enumerate(words[1:], 1):  # KEEL's names may have spaces
        name, rest = unquoted(words[:position][:20]), words[position + 1 :]
        kind = re.split(r"[\[(]", word.lower())[0]
        if word == "{" and "}" in rest:
            groups = between_commas(rest[: rest.index("}")])
            groups = [[value] for value in groups[0]] if len(groups) == 1 else groups
            return Attribute(name, "nominal", [unquoted(group) for group in groups if group])
        if kind in ("numeric", "real", "integer", "string"):
            return Attribute(name, "string" if kind == "string" else "numeric")
        if kind == "date":
            return Attribute(name, "date", date_format=_strptime_format(unquoted(rest)))
        if kind == "relational":
            raise InputError(f"Line {line} declares a table in each cell. Flatten it in Weka.")
        if position == 20:
            break
    raise InputError(
        f"Line {line} needs a name and a type: numeric, string, date, or values in braces."
    )


def _strptime_format(java: str) -> str | None:
    if re.fullmatch(r"(yyyy-MM-dd(('?T'?| )HH:mm(:ss)?)?)?", java):
        return None
    parts = []
    for number, part in enumerate(java.replace("%", "%%").split("'")):
        runs = [part] if number % 2 else ["".join(run) for _, run in groupby(part)]
        parts += [
            run if number % 2 else _JAVA_DATE.get(run, _JAVA_DATE.get(run[0], run)) for run in runs
        ]
    return "".join(parts)
