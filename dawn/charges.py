"""The bits that a claim needs, and those that it pays for everything else that could have been tried.

Each charge is -log2 of a weight, and the weights of all alternatives sum to at most 1. So one bound covers
all attempts together.
"""

import math
from typing import get_args
from urllib.parse import urlsplit

from dawn.inference.endpoint import AuthHeader
from dawn.inference.formats import FORMATS
from dawn.inference.suspect import Labels, Suspect
from dawn.inputs.kind import Layout, Size
from dawn.inputs.spec import Scale

THRESHOLD = 64.0
FREE_VALUES = 16  # a field of free text is left out with weight 3/4, and so many values share the rest
FOR_BOUNDING = 6.0  # a count that bounds the missing answers has this weight, as have all that name them
_PREPARATIONS = (len(get_args(Scale)) + 1) * len(get_args(Layout)) * (len(get_args(Size)) + 1)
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


def for_description(suspect: Suspect) -> float:
    """A claimant describes the suspect after seeing the draws.

    Most choices come from short lists, and all combinations are paid for. The path, the names and the
    credential are the API's own, so no list can hold them: each pays for a few values, and the verdict signs
    them all, since they may select another model.
    """
    formats = sum(1 if wire.takes_files else _PREPARATIONS for wire in FORMATS.values())
    listed = formats * len(get_args(Labels)) * _REQUESTS * (len(get_args(AuthHeader)) if suspect.auth else 1)
    return math.log2(listed) + _for_free_fields(suspect)


def for_chat_description(suspect: Suspect) -> float:
    """That has one format and no labels, so only the header and the form of request come from lists."""
    return math.log2(_REQUESTS * (len(get_args(AuthHeader)) if suspect.auth else 1)) + _for_free_fields(
        suspect
    )


def _for_free_fields(suspect: Suspect) -> float:
    free = (urlsplit(suspect.url).path, suspect.model, suspect.input, suspect.output, suspect.auth)
    return -sum(math.log2(1 / (4 * FREE_VALUES) if field else 3 / 4) for field in free)


def for_usual_description() -> float:
    """What a plan assumes: a model's name and a credential."""
    return for_description(Suspect(url="https://suspect.example", model="model", auth="secret"))
