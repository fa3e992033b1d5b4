"""Some servers report a failure with status 200, beside a stand-in for the answer.

A reply fails if it tells an ordinary client that it has. One that merely has other fields than the last
does not: a thief could vary those at no cost to its customers, and never be heard.
"""

import re
from typing import Any

from dawn.errors import ErrorReported

_ERROR = re.compile(
    r"(is|has)?(err|errors?|exception|traceback)(code|no|type|msg|message|details?|description)?"
)
_SUCCESS = re.compile(r"(is)?(ok|success)")
_STATUS = re.compile(r"status|statuscode|code")
_FAILED = re.compile(r"error|fail|failed|failure|[45]\d\d(\.0)?")


def may_report(name: str) -> bool:
    """Whether a field or an output of this name can report a failure."""
    return any(pattern.fullmatch(_plain(name)) for pattern in (_ERROR, _SUCCESS, _STATUS))


def require_none(reply: Any) -> None:
    if _holds_a_report(reply):
        raise ErrorReported("the reply reports an error")


def _plain(name: str) -> str:
    return name.lower().replace("_", "").replace("-", "")


def _holds_a_report(value: Any) -> bool:
    """At any depth."""
    if isinstance(value, list):
        return not {list, dict}.isdisjoint(map(type, value)) and any(map(_holds_a_report, value))
    if not isinstance(value, dict):
        return False
    fields = list(value.items())
    if isinstance(value.get("name"), str) and "data" in value:  # a tensor
        fields.append((value["name"], value["data"]))
    is_reported = any(_reports(_plain(name), entry) for name, entry in fields if may_report(name))
    return is_reported or _holds_a_report(list(value.values()))


def _reports(name: str, value: Any) -> bool:
    if isinstance(value, list):
        return any(_reports(name, entry) for entry in value)
    if isinstance(value, dict):
        return bool(value and _ERROR.fullmatch(name))
    if _SUCCESS.fullmatch(name):
        return str(value).lower() in ("false", "0")  # 0.0 may be the score of a class of that name
    if _STATUS.fullmatch(name):
        is_label = name == "code" and isinstance(value, str)  # such as a diagnosis
        return not is_label and bool(_FAILED.fullmatch(str(value).lower()))
    # A class may be called `error`, and its score is then a fraction, or 1.0.
    is_score = isinstance(value, float) and (value == 1 or value % 1 > 0)
    return bool(value) and not is_score
