"""All the directions of a look, each with its charge. Nothing here sees a table."""

import math
from dataclasses import replace

from dawn import charges
from dawn.schemes.count import Direction
from dawn.schemes.tint.looks import Look


def of(look: Look) -> list[Direction]:
    """Those that pay for the set of missing answers, and any that bound them instead."""
    views = look.baseline.views
    found = _sharing(views.directions(look), charges.for_missing(len(look.is_answered), look.missing))
    return found + _sharing(views.bounded_directions(look) if look.missing else [], charges.FOR_BOUNDING)


def _sharing(directions: list[Direction], charge: float) -> list[Direction]:
    return [replace(own, charge=own.charge + charge + math.log2(len(directions))) for own in directions]
