"""A file of class names: one a line, numbered or not, or JSON such as Hugging Face's `id2label`."""

import csv
import re
import unicodedata
from pathlib import Path
from typing import Any

from pydantic_core import from_json

from dawn.errors import InvalidInput, one_line
from dawn.service import files

_NUMBER = r'(?P<quote>"?)(?P<number>[0-9]{1,6})(?:\.0)?(?P=quote)'
_NUMBER_FIRST = re.compile(_NUMBER + r"(?P<gap>\s*[,;:=|\t]\s*|[.)]?\s+)(?P<name>.+)")
_NUMBER_LAST = re.compile(r"(?P<name>.+?)(?P<gap>\s*[,;:=|\t]\s*)" + _NUMBER)
_HEADER = re.compile(r"((class|label|category)e?s?[ _]?(names?)?|names?)", re.I)
_WRITTEN = "\u200c\u200d\u200e\u200f"  # joiners and marks of direction, which some scripts need
_TITLE_LINES = 4
_GOES_ON = ("to ", "or ", "and ", "- ", "+")  # as a name such as "0 to 9 years" does after its number


class _Ambiguous(Exception):
    """Holds a line that can be read in two ways."""


def read(path: Path, classes: int) -> list[str]:
    text = files.read_text(path).replace("\xa0", " ").strip()
    is_json = path.suffix.lower() == ".json" or re.match(r'(\{|\[)\s*"', text)
    try:
        labels = [name.strip() for name in (_of_json(text, path) if is_json else _of_lines(text, classes))]
    except _Ambiguous as line:
        raise InvalidInput(
            f"{path}: in {one_line(repr(str(line)), 60)} the number could be the class's or a part of its "
            'name: put each whole name in quotes, or give a class\'s number as in 0,"name"'
        ) from None
    if len(labels) != classes:
        raise InvalidInput(
            f"{path} has {len(labels)} labels, one a line, but the model has {classes} classes"
        )
    for label in labels:
        kinds = {unicodedata.category(character) for character in label if character not in _WRITTEN}
        if not label or kinds & {"Cc", "Cf", "Zl", "Zp"}:
            raise InvalidInput(
                f"{path}: the label {one_line(ascii(label), 60)} is empty, or holds an invisible character"
            )
    return labels


def _of_lines(text: str, classes: int) -> list[str]:
    lines = [line.strip().rstrip(",;").strip() for line in text.splitlines() if line.strip(' \t,;"')]
    above = len(lines) - classes
    if 0 <= above <= _TITLE_LINES:
        lines = _without_other_columns(lines, above) if above else lines
        for pattern in (_NUMBER_FIRST, _NUMBER_LAST):
            if not any(map(pattern.fullmatch, lines[:above])) and (
                names := _numbered(lines[above:], pattern)
            ):
                return names
        if above and _HEADER.fullmatch(_unquoted(lines[above - 1])):
            lines = lines[above:]
    return list(map(_unquoted, lines))


def _without_other_columns(lines: list[str], above: int) -> list[str]:
    """Under a header of three or more, only the numbers and the column that is named like a label's."""
    for separator in "\t;,":
        header, *rows = csv.reader((line[:10_000] for line in lines[above - 1 :]), delimiter=separator)
        named = [at for at, name in enumerate(header) if _HEADER.fullmatch(name.strip())]
        if len(header) > 2 and named and all(len(row) > named[-1] for row in rows):
            own = [f'"{row[named[-1]].replace(chr(34), 2 * chr(34))}"' for row in rows]
            numbers = (
                at
                for at in range(len(header))
                if all("".join(row[at : at + 1]).strip().isdecimal() for row in rows)
            )
            if (at := next(numbers, None)) is None:
                return [*lines[: above - 1], "label", *own]
            return lines[:above] + [f"{row[at].strip()},{name}" for row, name in zip(rows, own, strict=True)]
    return lines


def _numbered(lines: list[str], pattern: re.Pattern[str]) -> list[str] | None:
    """The names, if each line has its class's number, from 0 or 1.

    In "1 star" and "2 stars" the number is all that tells the names apart, and so belongs to them. After a
    mere space, as in "1 bedroom flat", it is the class's only if the lines count up from 0.
    """
    found = [match for match in map(pattern.fullmatch, lines) if match]
    names = _in_order({int(match["number"]): _unquoted(match["name"]) for match in found}, len(lines))
    if not names:
        return None
    unclear = [match for match in found if _may_be_one_name(match)]
    if unclear and 2 * len({name.rstrip("s") for name in names}) <= len(names):
        return None
    is_counting = [int(match["number"]) for match in found] == list(range(len(found)))
    if unclear and not (is_counting and not any(name.startswith(_GOES_ON) for name in names)):
        raise _Ambiguous(unclear[0].string)
    return names


def _may_be_one_name(match: re.Match[str]) -> bool:
    """As "2 door coupe", "1,000 or more", "4:3" and "grade:1" may."""
    if match["quote"] or match["name"].startswith('"'):
        return False
    if match.re is _NUMBER_LAST:
        return match["gap"] == ":" or (match["gap"] == "," and match["name"][-1].isdecimal())
    return match["gap"] == " " or (match["gap"] in ",:" and match["name"][0].isdecimal())


def _in_order(names: dict[int, Any], count: int) -> list[Any] | None:
    numbers = sorted(names)
    return (
        [names[number] for number in numbers]
        if numbers in (list(range(count)), list(range(1, count + 1)))
        else None
    )


def _unquoted(name: str) -> str:
    name = name.strip()
    if (
        len(name) > 1
        and name[0] == name[-1] == '"'
        and len(name) < 1000
        and len(fields := next(csv.reader([name]))) == 1
    ):
        return fields[0]
    return name


def _of_json(text: str, path: Path) -> list[str]:
    try:
        found = from_json(text)
    except ValueError as error:
        raise InvalidInput(f"{path} is not JSON: {one_line(error)}") from None
    if isinstance(found, dict):
        found = found.get("id2label") or found.get("label2id") or found
    if isinstance(found, dict):
        pairs = [(str(value), key) if type(value) is int else (key, value) for key, value in found.items()]
        found = _in_order(
            {int(key): name for key, name in pairs if key.isdecimal() and len(key) < 7}, len(pairs)
        )
    if isinstance(found, list):  # Keras gives ImageNet's as pairs of a code and a name
        found = [entry[-1] if isinstance(entry, list) and entry else entry for entry in found]
        if all(type(entry) in (str, int) for entry in found):
            return list(map(str, found))
    raise InvalidInput(
        f"{path} must hold a list of names, or a name for each number from 0, as id2label does"
    )
