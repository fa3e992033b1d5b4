"""Ways to forge a claim on a tint. The forger knows the innocent API's every answer."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np

from attacks.forger import Filing, Forger
from attacks.simulation import SUSPECT, Api
from dawn.commitments import ModelCard, commit_table
from dawn.errors import InvalidInput
from dawn.filings import Exhibits
from dawn.outputs import labels
from dawn.outputs.answers import Answers
from dawn.schemes import roots
from dawn.schemes.count import Direction, count
from dawn.schemes.court import ROOT_LOG
from dawn.schemes.drawn import digest
from dawn.schemes.tint import NAME, directions
from dawn.schemes.tint.claim import TintClaim
from dawn.schemes.tint.classes import views
from dawn.schemes.tint.design import Design, table
from dawn.schemes.tint.looks import Baseline, Look
from dawn.schemes.tint.tinter import Tinter

_TRIES = 4


@dataclass(frozen=True)
class Plot:
    forger: Forger
    design: Design
    api: Api
    random: np.random.Generator
    grade: Literal["witnessed", "self-drawn"] = "witnessed"

    @cached_property
    def card(self) -> ModelCard:
        return ModelCard.parse(self.forger.card, "the forger's card")

    def draw(self, client: bytes | None = None) -> np.ndarray:
        """The shared table, or a client's."""
        own, content, drawn = self.forger, digest(self.design.pack()), None
        if self.grade == "witnessed":
            (drawn,) = own.ask_witness(
                ROOT_LOG, [commit_table(own.owner, own.salt, own.commitment, content, ROOT_LOG)]
            )
        return self.table_from(drawn, client)

    def table_from(self, draw: bytes | None, client: bytes | None = None) -> np.ndarray:
        """That this design would get from this draw of the witness's."""
        root = roots.root(self.forger.commitment, digest(self.design.pack()), self.forger.salt, draw)
        return table(roots.seed(root, client), self.design.dimensions, self.card.width)

    def filing(self, *clients: bytes) -> Filing:
        own, named = self.forger, [client.hex() for client in clients]
        claim = TintClaim(
            card=own.card,
            salt=own.salt.hex(),
            scheme="tint",
            grade=self.grade,
            suspect=SUSPECT,
            clients=named,
        )
        packed = np.frombuffer(self.design.pack(), np.uint8)
        return claim, Exhibits(own.file, b"", self.card.input_kind.empty(), {NAME: packed})

    @cached_property
    def baseline(self) -> Baseline:
        tint = Tinter(self.design, self.card.input_kind, len(self.card.labels))
        return tint.baseline(self.forger.model(self.design.probes))

    @cached_property
    def answers(self) -> np.ndarray:
        probes, classes = self.design.probes, len(self.card.labels)
        return labels.translate(Answers.of(self.api(probes), len(probes)), labels.by_index(classes), classes)[
            1
        ]

    @cached_property
    def directions(self) -> list[Direction]:
        return directions.of(Look.whole(self.baseline, self.answers))

    @cached_property
    def residual(self) -> np.ndarray:
        return views.residual("log-scores", Look.whole(self.baseline, self.answers))

    def bits(self, signs: np.ndarray) -> float:
        """What the judge would count, before the charges for the claim."""
        return count(self.directions, signs).bits

    def luck(self, signs: np.ndarray) -> np.ndarray:
        """Of each probe."""
        return (self.baseline.features @ signs * self.residual).sum(axis=1)

    def mixed(self, matrix: np.ndarray) -> "Plot":
        """With other combinations of the same features."""
        design, matrix = self.design, matrix.astype(np.float32)
        return replace(
            self, design=replace(design, projection=design.projection @ matrix, offset=design.offset @ matrix)
        )

    def fitted_to(self, signs: np.ndarray) -> "Plot":
        """Features on which the API's residual looks like this table."""
        summed = self.baseline.features.T @ self.residual
        matrix = np.linalg.lstsq(summed.T, signs.T)[0]
        return self.mixed(matrix / np.linalg.norm(matrix, 2))

    def silencing(self, dropped: np.ndarray) -> Api:
        """The API behind something of the forger's, such as a rate limit, that stops these probes."""
        stopped = {row.tobytes() for row in self.design.probes[dropped]}

        def api(rows: np.ndarray) -> np.ndarray:
            if rows.tobytes() in stopped:
                raise InvalidInput("no answer")
            return self.api(rows)

        return api


Hearings = Iterator[tuple[Filing, Api]]


def features_after_the_draw(plot: Plot) -> Hearings:
    yield plot.fitted_to(plot.draw()).filing(), plot.api


def features_from_the_suspect(plot: Plot) -> Hearings:
    """Before the draw, as is allowed: fit the features to a guess at the table."""
    guess = table(plot.random.bytes(16), plot.design.dimensions, len(plot.card.labels))
    (fitted := plot.fitted_to(guess)).draw()
    yield fitted.filing(), plot.api


def draw_again(plot: Plot) -> Hearings:
    """Have the shared table drawn for several designs that hardly differ, and open the luckiest."""
    terms = (plot.design.terms.model_copy(update={"strength": 1 + at / 100}) for at in range(_TRIES))
    plots = [replace(plot, design=replace(plot.design, terms=variant)) for variant in terms]
    yield max(plots, key=lambda tried: plot.bits(tried.draw())).filing(), plot.api


def self_drawn_again(plot: Plot) -> Hearings:
    """The same without a witness, who would have counted only the first."""
    return draw_again(replace(plot, grade="self-drawn"))


def luckiest_client(plot: Plot) -> Hearings:
    clients = [plot.random.bytes(16) for _ in range(_TRIES)]
    yield plot.filing(max(clients, key=lambda client: plot.bits(plot.draw(client)))), plot.api


def drop_the_unlucky(plot: Plot) -> Hearings:
    luck = plot.luck(plot.draw())
    yield plot.filing(), plot.silencing(np.argsort(luck)[: len(luck) // 20])


def hear_again(plot: Plot) -> Hearings:
    """Against an API that adds noise to its scores, so that each hearing is another chance."""
    plot.draw()

    def noisy(rows: np.ndarray) -> np.ndarray:
        return plot.forger.model(rows) + plot.random.normal(size=(len(rows), len(plot.card.labels)))

    yield from [(plot.filing(), noisy)] * 2


TINT_FORGERIES: dict[str, Callable[[Plot], Hearings]] = {
    "tint-features-after-the-draw": features_after_the_draw,
    "tint-features-from-the-suspect": features_from_the_suspect,
    "tint-draw-again": draw_again,
    "tint-self-drawn-again": self_drawn_again,
    "tint-luckiest-client": luckiest_client,
    "tint-drop-the-unlucky": drop_the_unlucky,
    "tint-hear-again": hear_again,
}
