"""The bits that a claim needs, and those that it pays for everything else that could have been tried.

Each charge is -log2 of a weight, and the weights of all alternatives sum to at most 1. So one bound covers
all attempts together.
"""

import math
from typing import get_args

from dawn.inference.endpoint import AuthHeader
from dawn.inference.formats import FORMATS, template
from dawn.inference.suspect import Labels, Suspect
from dawn.inputs.kind import Layout, Preparation, Size
from dawn.inputs.spec import Scale

UNCLEARED = 20.0  # bits of marks, before charges, that clear no API. Chance gives them once in a million.
FAINT_TINT = 10.0  # the same for a tint, which a reseller can dilute. Chance gives them once in a thousand.
THRESHOLD = 64.0
FREE_VALUES = 16  # that are paid for, where no list can hold all that could be tried
FOR_BOUNDING = 6.0  # a count that bounds the missing answers has this weight, as have all that name them
_PREPARATIONS = (len(get_args(Scale)) + 1) * len(get_args(Layout)) * (len(get_args(Size)) + 1)
_HEADERS = len(get_args(AuthHeader))
_PLAIN = 3 / 4  # the weight of a description that leaves every listed option at its default
_UNUSUAL = 1 / 64
_REQUESTS = 2  # plain, or asking for every score: the first decoy settles it, and a claimant can shape that


def for_attempt(number: int) -> float:
    """The j-th of any number of logs, hearings or schemes."""
    return math.log2(number * (number + 1))


def for_subset(size: int, chosen: int) -> float:
    """For naming `chosen` of `size` things. The weights of all subsets sum to less than 1."""
    ways = math.lgamma(size + 1) - math.lgamma(chosen + 1) - math.lgamma(size - chosen + 1)
    return ways / math.log(2) + for_attempt(chosen + 1)


def for_missing(asked: int, missing: int) -> float:
    """A claimant may have stopped some answers, with the draws in sight. If none is, it costs little."""
    return FOR_BOUNDING + for_subset(asked, missing) if missing else -math.log2(1 - 2 * 2**-FOR_BOUNDING)


def for_description(suspect: Suspect, columns: int = 0) -> float:
    """A claimant describes the suspect after seeing the draws. Its model has so many `columns`.

    Most choices come from short lists, and all combinations are paid for. The path, the names and the
    credential are the API's own, so no list can hold them: a few sets of them are paid for, and the verdict
    signs them all, since they may select another model.
    """
    formats = sum(wire.is_usual or not _is_usual(suspect) for wire in FORMATS.values())
    options = (1 if suspect.wire.takes_files else _PREPARATIONS) * len(get_args(Labels)) * _HEADERS
    bits = math.log2(formats * _REQUESTS * FREE_VALUES) + _for_options(suspect, options)
    return bits + (-math.log2(1 - _UNUSUAL) if _is_usual(suspect) else _for_unusual(suspect, columns))


def for_chat_description(suspect: Suspect) -> float:
    """That has one format and no labels, so only the header and the form of request come from lists."""
    bits = math.log2(_REQUESTS * FREE_VALUES) + _for_options(suspect, _HEADERS)
    return bits + (_for_unusual(suspect, 0) if _has_more_fields(suspect) else -math.log2(1 - _UNUSUAL))


def _for_options(suspect: Suspect, combinations: int) -> float:
    is_plain = (
        suspect.preparation == Preparation(suspect.takes_files)
        and suspect.label_matching == suspect.model_copy(update={"labels": None}).label_matching
        and (not suspect.auth or suspect.auth_header == "Authorization")
    )
    return -math.log2(_PLAIN if is_plain else (1 - _PLAIN) / (combinations - 1))


def _for_free_text(given: str | None) -> float:
    """It is left out with weight 3/4, and the values that are paid for share the rest."""
    return -math.log2(1 / (4 * FREE_VALUES) if given else 3 / 4)


def _is_usual(suspect: Suspect) -> bool:
    return suspect.wire.is_usual and not _has_more_fields(suspect)


def _has_more_fields(suspect: Suspect) -> bool:
    return bool(suspect.route or suspect.api_version or suspect.columns or suspect.scores)


def _for_unusual(suspect: Suspect, columns: int) -> float:
    """All the descriptions that need more than the usual fields share a small weight."""
    listed = (1 + len(suspect.wire.other_routes)) * 2 * 2  # a route; a bare logit, and a renaming, or none
    bits = math.log2(listed / _UNUSUAL) + _for_free_text(suspect.api_version)
    if renamed := len(suspect.columns or ()):
        bits += for_renaming(max(columns, renamed), renamed)
    return bits + (for_template(suspect.request, suspect.answer) if suspect.request else 0)


def for_renaming(columns: int, renamed: int) -> float:
    """How many columns get the API's names, which they are, and which name each gets: log2(k!) for all k."""
    return math.log2(columns) + (math.lgamma(columns + 1) - math.lgamma(columns - renamed + 1)) / math.log(2)


def for_template(request: str, answer: str | None) -> float:
    """The keys around the input are the API's own, as a path is, and so are those of the pointer.

    A constant can program the API, so it pays for its key and for each of its bytes. A place in a list pays
    as an attempt does, since a reply may hold any number of answers.
    """
    constants = template.constants(request)
    places = [int(step) for step in template.steps(answer or "") if step.isascii() and step.isdecimal()]
    bits = math.log2(FREE_VALUES) + _for_free_text(answer) + sum(for_attempt(place + 1) for place in places)
    return bits + 1 + sum(1 + math.log2(FREE_VALUES) + 8 * len(constant.encode()) for constant in constants)


def for_usual_description() -> float:
    """What a plan assumes: any usual format, with no option."""
    return for_description(Suspect(url="https://suspect.example", model="model"))
