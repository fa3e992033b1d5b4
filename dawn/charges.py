"""The bits that a claim needs, and those that it pays for everything else that could have been tried.

Each charge is -log2 of a weight, and the weights of all alternatives sum to at most 1. So one bound covers
all attempts together.
"""

import math
from typing import get_args
from urllib.parse import urlsplit

from dawn.inference.endpoint import AuthHeader
from dawn.inference.formats import FORMATS, template
from dawn.inference.suspect import Labels, Suspect
from dawn.inputs.kind import Layout, Size
from dawn.inputs.spec import Scale

UNCLEARED = 20.0  # bits before charges that clear no API. An independent one has them once in a million.
THRESHOLD = 64.0
FREE_VALUES = 16  # a field of free text is left out with weight 3/4, and so many values share the rest
FOR_BOUNDING = 6.0  # a count that bounds the missing answers has this weight, as have all that name them
_PREPARATIONS = (len(get_args(Scale)) + 1) * len(get_args(Layout)) * (len(get_args(Size)) + 1)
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
    credential are the API's own, so no list can hold them: each pays for a few values, and the verdict signs
    them all, since they may select another model.
    """
    wires = [wire for wire in FORMATS.values() if wire.is_usual or not _is_usual(suspect)]
    formats = sum(1 if wire.takes_files else _PREPARATIONS for wire in wires)
    listed = formats * len(get_args(Labels)) * _REQUESTS * (len(get_args(AuthHeader)) if suspect.auth else 1)
    return math.log2(listed) + _for_free_fields(suspect) + _for_unusual(suspect, columns)


def for_chat_description(suspect: Suspect) -> float:
    """That has one format and no labels, so only the header and the form of request come from lists."""
    listed = _REQUESTS * (len(get_args(AuthHeader)) if suspect.auth else 1)
    return math.log2(listed) + _for_free_fields(suspect) + _for_unusual(suspect, 0)


def _for_free_fields(suspect: Suspect) -> float:
    path = "" if suspect.is_file else urlsplit(suspect.url).path
    return sum(map(_for_free_text, (path, suspect.model, suspect.input, suspect.output, suspect.auth)))


def _for_free_text(given: str | None) -> float:
    return -math.log2(1 / (4 * FREE_VALUES) if given else 3 / 4)


def _is_usual(suspect: Suspect) -> bool:
    return suspect.wire.is_usual and not (
        suspect.route or suspect.api_version or suspect.columns or suspect.scores
    )


def _for_unusual(suspect: Suspect, columns: int) -> float:
    """All the descriptions that need more than the usual fields share a small weight."""
    if _is_usual(suspect):
        return -math.log2(1 - _UNUSUAL)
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
    """What a plan assumes: a model's name and a credential."""
    return for_description(Suspect(url="https://suspect.example", model="model", auth="secret"))
