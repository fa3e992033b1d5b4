"""How many triggers a claim needs, and what rate gives them."""

import math

import numpy as np

from dawn import evidence, limits, marking, paper
from dawn.errors import InvalidInput
from dawn.inference.suspect import DESCRIPTION_BITS
from dawn.messages import Message

RETENTION = 0.5


class Need(Message):
    triggers: int
    rate: float
    accuracy_cost: float  # the share of answers that change
    feasible: bool


class Plan(Message):
    paper: Need | None
    betting: Need
    retention: float
    assumes: str


def charges(clients: int) -> float:
    """What the first hearing of the last client's log pays. The pooled log takes a number too."""
    return evidence.charge(clients + 1) + evidence.charge(1) + DESCRIPTION_BITS


def betting_triggers(classes: int, bits: float, retention: float = RETENTION) -> int:
    """The log length at which a label-only suspect's expected evidence reaches `bits`.

    The suspect repeats `retention` of the marks. On the rest it gives the victim's class nine times
    in ten, and otherwise another candidate, which loses the bet.
    """
    count = marking.candidate_slots(classes)
    kept, lost = retention, (1 - retention) / 10
    if classes == 2:  # only the flipped half of the draws can be won
        kept, lost = kept / 2, lost / 2
    growth = kept * np.log2(1 + evidence.STAKES * (count - 1)) + lost * np.log2(1 - evidence.STAKES)
    if growth.max() <= 0:
        raise InvalidInput(f"a retention of {retention:g} is too low to prove with {classes} classes")
    return math.ceil((bits + math.log2(2 * len(evidence.STAKES))) / growth.max())


def plan(
    classes: int,
    queries: int,
    clients: int = 1,
    bits: float = evidence.THRESHOLD,
    retention: float = RETENTION,
) -> Plan:
    """Size both tests for a thief who makes `queries` queries as one of `clients` clients."""
    if not 2 <= classes <= limits.CLASSES:
        raise InvalidInput(f"classes must be from 2 to {limits.CLASSES}")
    if not (1 <= queries <= 10**15 and 1 <= clients <= 10**15):
        raise InvalidInput("queries and clients must be from 1 to 10^15")
    if not (1 <= bits <= 1024 and 0 < retention <= 1):
        raise InvalidInput("bits must be from 1 to 1024, and retention above 0 and at most 1")

    def need(triggers: int) -> Need:
        rate = triggers / queries
        cost = min(rate, 1) / (2 if classes == 2 else 1)
        return Need(triggers=triggers, rate=rate, accuracy_cost=cost, feasible=rate <= 1)

    by_paper = paper.triggers_needed(classes, bits + math.log2(clients))
    return Plan(
        paper=need(by_paper) if by_paper else None,
        betting=need(betting_triggers(classes, bits + charges(clients), retention)),
        retention=retention,
        assumes=f"The paper's test needs more than {1 - paper.TOLERANCE:.0%} of the marks to survive. "
        f"The betting figures are the mean for a label-only copy that keeps {retention:.0%} of them "
        "and agrees with the victim on nine in ten of the rest; scores usually need fewer triggers.",
    )
