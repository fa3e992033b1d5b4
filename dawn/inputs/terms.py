"""Split a text into terms where a model of strings splits it into words.

If a tint split a text where the model does not, one unknown word could feed it many terms. If it did not
split where the model does, a comma after each word would hide them all. So the model is asked: a character is
a *joiner* if the model ignores known words that are run together with it. Letter case is tried as well.
"""

import re
import string
from collections.abc import Callable, Collection, Sequence
from functools import partial

_FIRST_NUMBER = 4096  # of the parts that stand for joiners; those of terms come before
_RUN_TOGETHER = 60  # terms, in each trial
_CASE = "A"  # stands among the joiners if the model ignores letter case
# Each character that is tried, and the class of characters that it stands for in a regular expression.
_CLASSES = {character: rf"\x{ord(character):02x}" for character in string.punctuation + "\t\n\r"} | {
    "0": "0-9",
    "\x01": r"\x00-\x08\x0b\x0c\x0e-\x1f\x7f",
    "é": r"\x{80}-\x{10ffff}",
}
_OTHER_SCRIPTS = r"[^\x00-\x7f]+"


def split(text: str) -> list[str]:
    """With no joiner, and without the case of ASCII letters."""
    return re.findall(f"[a-z]+|{_OTHER_SCRIPTS}", text.encode().lower().decode())


def trials(known: Sequence[str]) -> dict[int, Callable[[str], str]]:
    """For each part, a change to a text: a term before it, terms that are run together, or capitals."""
    some = [term for term in known[: 5 * _RUN_TOGETHER : 5] if " " not in term]
    additions = dict(enumerate(known)) | {
        _FIRST_NUMBER + ord(joiner): joiner.join(some) for joiner in _CLASSES
    }
    changes: dict[int, Callable[[str], str]] = {
        number: partial("{} {}".format, addition) for number, addition in additions.items()
    }
    return changes | {_FIRST_NUMBER + ord(_CASE): lambda text: text.encode().swapcase().decode()}


def joiners(ignored_parts: Collection[int]) -> set[int]:
    return {number - _FIRST_NUMBER for number in ignored_parts if number >= _FIRST_NUMBER}


def ignores_case(joiners: Collection[int]) -> bool:
    return ord(_CASE) in joiners


def pattern(joiners: Collection[int]) -> str:
    """Of a term, for ONNX Runtime's tokenizer."""
    return f"[a-zA-Z{''.join(_CLASSES.get(chr(code), '') for code in joiners)}]+|{_OTHER_SCRIPTS}"
