"""How many triggers a claim needs, and what rate gives them."""

import json
import math
from pathlib import Path

import numpy as np

from dawn import charges, limits
from dawn.errors import InvalidInput
from dawn.messages import Message
from dawn.schemes.marks import NUMBER, betting, marking, paper

RETENTION = 0.5
SURVIVAL = Path(__file__).with_name("survival.json")  # measured by the removal study
_MEASURED_CLASSES = {"mnist": 10, "gtsrb": 43, "cifar10": 10}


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


def charged(clients: int) -> float:
    """What the first hearing of the last client's log pays. The pooled log takes a number too."""
    return sum(map(charges.for_attempt, (clients + 1, 1, NUMBER))) + charges.for_usual_description()


def betting_triggers(classes: int, bits: float, retention: float = RETENTION) -> int:
    """The log length at which a label-only suspect's expected evidence reaches `bits`.

    The suspect repeats `retention` of the marks. On the rest it gives the victim's class nine times
    in ten, and otherwise another candidate, which loses the bet.
    """
    count = marking.candidate_slots(classes)
    kept, lost = retention, (1 - retention) / 10
    if classes == 2:  # only the flipped half of the draws can be won
        kept, lost = kept / 2, lost / 2
    growth = kept * np.log2(1 + betting.STAKES * (count - 1)) + lost * np.log2(1 - betting.STAKES)
    if growth.max() <= 0:
        raise InvalidInput(f"a retention of {retention:g} is too low to prove with {classes} classes")
    return math.ceil((bits + math.log2(2 * len(betting.STAKES))) / growth.max())


def plan(
    classes: int,
    queries: int,
    clients: int = 1,
    bits: float = charges.THRESHOLD,
    retention: float = RETENTION,
) -> Plan:
    """Size both tests for a thief who makes `queries` queries as one of `clients` clients."""
    if not 2 <= classes <= limits.CLASSES:
        raise InvalidInput(f"classes must be from 2 to {limits.CLASSES}")
    if not (1 <= queries <= 10**15 and 1 <= clients <= 10**15):
        raise InvalidInput("queries and clients must be from 1 to 10^15")
    if not (1 <= bits <= 1024 and 0 < retention <= 1):
        raise InvalidInput("bits must be from 1 to 1024, and retention above 0 and at most 1")
    by_paper = paper.triggers_needed(classes, bits + math.log2(clients))
    return Plan(
        paper=_need(by_paper, queries, classes) if by_paper else None,
        betting=_need(betting_triggers(classes, bits + charged(clients), retention), queries, classes),
        retention=retention,
        assumes=f"The paper's test needs more than {1 - paper.TOLERANCE:.0%} of the marks to survive. "
        f"The betting figures are the mean for a label-only copy that keeps {retention:.0%} of them "
        "and agrees with the victim on nine in ten of the rest; scores usually need fewer triggers.",
    )


def plan_to_survive(
    attack: str,
    classes: int,
    queries: int,
    clients: int = 1,
    bits: float = charges.THRESHOLD,
    like: str = "cifar10",
    labels_only: bool = False,
) -> Plan:
    """Size both tests from the evidence that this attack left on the data set `like`."""
    usual, measured = plan(classes, queries, clients, bits), json.loads(SURVIVAL.read_bytes())
    if attack not in measured or like not in _MEASURED_CLASSES:
        raise InvalidInput(
            f"the measured attacks are {', '.join(measured)}; on {', '.join(_MEASURED_CLASSES)}"
        )
    shown, found = "labels" if labels_only else "scores", measured[attack][like]
    if not found[shown]:
        better = [name for name, rates in measured[attack].items() if rates[shown]]
        hint = f"; some was left on {' and '.join(better)}: see --like" if better else ""
        raise InvalidInput(
            f"no rate is known to survive {attack}: it left no evidence in {shown} on {like}{hint}"
        )
    # A mark among fewer candidates tells less. More were not measured, so they earn no credit.
    ours, theirs = (math.log2(marking.candidate_slots(count)) for count in (classes, _MEASURED_CLASSES[like]))
    growth = found[shown] * min(1, ours / theirs) / (2 if classes == 2 else 1)
    return Plan(
        paper=usual.paper if found["retention"] > 1 - paper.TOLERANCE else None,
        betting=_need(math.ceil((bits + charged(clients)) / growth), queries, classes),
        retention=found["retention"],
        assumes=f"After {attack} on {like}, three copies kept at least {found['retention']:.0%} of the "
        f"marks, and their {shown} gave at least {found[shown]:.2f} bits a trigger. They were small CNNs, "
        "and the rate was 0.5%: other models and rates will differ, so leave a margin.",
    )


def _need(triggers: int, queries: int, classes: int) -> Need:
    rate = triggers / queries
    cost = min(rate, 1) / (2 if classes == 2 else 1)
    return Need(triggers=triggers, rate=rate, accuracy_cost=cost, feasible=rate <= 1)
