"""Every forgery against the witness, and against the paper's protocol with and without screening.

Then the tricks that go around the betting test, the forgeries of a tint, and resellers who rework answers.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache

from attacks.false_claims import FORGERIES
from attacks.simulation import SimulatedCourt
from attacks.tint_forgeries import TINT_FORGERIES
from dawn.errors import InvalidInput
from experiments import resellers, tint_forgeries
from experiments.forgeries import LOW_BITS, PROTOCOLS, Trials
from experiments.studies import design, display
from experiments.studies.design import Row, Study, Table
from experiments.tint_verdicts import TINT_TRICKS
from experiments.wrong_verdicts import TRICKS, Played


@dataclass(frozen=True, kw_only=True)
class Config(design.Config):
    datasets: tuple[str, ...] = ("mnist",)
    witnessed: int  # attempts
    forged: int  # attempts at a forgery of marks, which takes longer
    self_attested: int
    costly: int  # attempts at a trick that takes seconds
    tint_forged: int  # attempts at a forgery of a tint, in which each table takes a second
    tint_tricks: int = 3  # attempts at each, some of which take ten seconds
    resellers: int = 300  # of each kind of model
    adversarial_rows: int = 1000


def trials(config: Config) -> Iterator[Row]:
    if config.datasets != ("mnist",):
        raise InvalidInput("the false-claims study has models for MNIST only")
    slow = (*(TINT_TRICKS if config.tint_tricks else ()), *(resellers.OWNERS if config.resellers else ()))
    return ({"forgery": name} for name in (*FORGERIES, *TRICKS, *TINT_FORGERIES, *slow))


_court = cache(Trials)


def _trick(play: Callable[[SimulatedCourt, int], Played], attempts: int) -> Row:
    simulation, played = SimulatedCourt(0), []
    for seed in range(attempts):
        simulation.reset()
        played.append(play(simulation, seed))
    return _summary(played)


def _summary(played: list[Played]) -> Row:
    return {
        "attempts": len(played),
        "demonstrated": sum(game.hearing.outcome == "demonstrated" for game in played),
        "wrong_outcomes": sum(game.is_wrong for game in played),
        "most_bits": round(max(game.hearing.bits for game in played), 1),
    }


def trial(config: Config, forgery: str) -> list[Row]:
    if forgery in TRICKS:
        play, is_cheap = TRICKS[forgery]
        return [_trick(play, config.witnessed if is_cheap else config.costly)]
    if forgery in TINT_TRICKS:
        return [_trick(TINT_TRICKS[forgery], config.tint_tricks)]
    if forgery in resellers.OWNERS:
        findings = (finding for _, finding in resellers.heard(forgery, config.resellers))
        return [_summary([Played(finding.outcome == "not-demonstrated", finding) for finding in findings])]
    if forgery in TINT_FORGERIES:
        return [tint_forgeries.witnessed(forgery, config.tint_forged)]
    court = _court(config.adversarial_rows)
    witnessed = court.witnessed(forgery, config.forged)
    attested = court.self_attested(forgery, config.self_attested)
    rates = {name: 100 * attested[name] / config.self_attested for name in PROTOCOLS}
    return [
        witnessed
        | rates
        | {"protocol": "Convictions", "witnessed": 100 * witnessed["demonstrated"] / config.forged}
    ]


STUDY = Study(
    {
        "quick": Config(
            tint_forged=1,
            tint_tricks=0,
            resellers=0,
            witnessed=2,
            forged=2,
            self_attested=1,
            costly=1,
            adversarial_rows=200,
        ),
        "cpu": Config(tint_forged=30, witnessed=1000, forged=200, self_attested=30, costly=40),
        "paper": Config(
            tint_forged=1000,
            tint_tricks=100,
            resellers=10_000,
            witnessed=10_000,
            forged=10_000,
            self_attested=1000,
            costly=1000,
        ),
    },
    trials,
    trial,
    [
        Table(
            f"Against the witness; `low` attempts reached {LOW_BITS} bits",
            ["forgery"],
            ("attempts", "reached_betting", "demonstrated", "low", "most_bits"),
        ),
        Table("Self-attested claims that convict, in per cent", ["forgery"], list(PROTOCOLS)),
        Table(
            "Around the betting test",
            ["forgery"],
            ("attempts", "demonstrated", "wrong_outcomes", "most_bits"),
        ),
    ],
    {
        "false-claims": display.dots(
            "protocol", ["forgery"], ["paper", "paper_screened", "witnessed"], "% of attempts"
        )
    },
)
