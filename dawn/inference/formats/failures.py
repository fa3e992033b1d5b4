"""Some servers report a failure with status 200, beside a stand-in for the answer.

A reply fails if it tells an ordinary client that it has. One that merely has other fields than the last
does not: a thief could vary those at no cost to its customers, and never be heard.
"""

import re
from typing import Any

from dawn.errors import ErrorReported

_ERROR = re.compile(
    r"((is|has)_?)?(err|errors?|exception|traceback)[-_]?(code|no|type|msg|message|details?|description)?",
    re.I,
)
_SUCCESS = re.compile(r"(is_?)?(ok|success)", re.I)
_STATUS = re.compile(r"status|(status[-_]?)?code", re.I)
_FAILED = ("error", "failed", "failure")


def may_report(name: str) -> bool:
    """Whether a field or an output of this name can report a failure."""
    return any(pattern.fullmatch(name) for pattern in (_ERROR, _SUCCESS, _STATUS))


def require_none(reply: Any) -> None:
    if _holds_a_report(reply):
        raise ErrorReported("the reply reports an error")


def _holds_a_report(value: Any) -> bool:
    """At any depth."""
    if isinstance(value, list):
        return not {list, dict}.isdisjoint(map(type, value)) and any(map(_holds_a_report, value))
    if not isinstance(value, dict):
        return False
    fields = list(value.items())
    if isinstance(value.get("name"), str) and "data" in value:  # a tensor
        fields.append((value["name"], value["data"]))
    is_reported = any(_reports(name, entry) for name, entry in fields if may_report(name))
    return is_reported or _holds_a_report(list(value.values()))


def _reports(name: str, value: Any) -> bool:
    if isinstance(value, list):
        return any(_reports(name, entry) for entry in value)
    if _SUCCESS.fullmatch(name):
        return value is False
    if _STATUS.fullmatch(name):
        return value.lower() in _FAILED if isinstance(value, str) else value in range(400, 600)
    # A class may be called `error`, and its score is then a fraction, or 1.0.
    is_score = isinstance(value, float) and (value == 1 or value % 1 > 0)
    return bool(value) and not is_score
