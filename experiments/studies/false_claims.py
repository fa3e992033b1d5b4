"""Every forgery against the witness, and against the paper's protocol with and without screening."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

from attacks.false_claims import FORGERIES
from dawn.errors import InvalidInput
from experiments.forgeries import LOW_BITS, PROTOCOLS, Trials
from experiments.studies import design, display
from experiments.studies.design import Row, Study, Table


@dataclass(frozen=True, kw_only=True)
class Config(design.Config):
    datasets: tuple[str, ...] = ("mnist",)
    witnessed: int  # attempts
    self_attested: int
    adversarial_rows: int = 1000


def trials(config: Config) -> Iterator[Row]:
    if config.datasets != ("mnist",):
        raise InvalidInput("the false-claims study has models for MNIST only")
    return ({"forgery": name} for name in FORGERIES)


@cache
def _court(adversarial_rows: int) -> tuple[Trials, TemporaryDirectory]:
    folder = TemporaryDirectory()
    return Trials(Path(folder.name), adversarial_rows), folder


def trial(config: Config, forgery: str) -> list[Row]:
    court = _court(config.adversarial_rows)[0]
    witnessed = court.witnessed(forgery, config.witnessed)
    attested = court.self_attested(forgery, config.self_attested)
    rates = {name: 100 * attested[name] / config.self_attested for name in PROTOCOLS}
    return [
        witnessed
        | rates
        | {"protocol": "Convictions", "witnessed": 100 * witnessed["demonstrated"] / config.witnessed}
    ]


STUDY = Study(
    {
        "quick": Config(witnessed=2, self_attested=1, adversarial_rows=200),
        "cpu": Config(witnessed=1000, self_attested=60),
        "paper": Config(witnessed=10_000, self_attested=1000),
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
    ],
    {
        "false-claims": display.dots(
            "protocol", ["forgery"], ["paper", "paper_screened", "witnessed"], "% of attempts"
        )
    },
)
