"""A study's tinted API, with or without marks. The tint is fitted, served and heard by the product itself."""

from dataclasses import replace
from functools import lru_cache, partial
from typing import Any
from zlib import crc32

import numpy as np

from attacks.extraction import Predict
from attacks.simulation import SUSPECT
from dawn import charges, inputs
from dawn.errors import InvalidInput
from dawn.inference.model import Model
from dawn.inputs.spec import InputSpec
from dawn.outputs.answers import log_probabilities
from dawn.schemes.count import count
from dawn.schemes.tint import NAME, directions, fitting, serving
from dawn.schemes.tint.classes import cost
from dawn.schemes.tint.design import Design
from dawn.schemes.tint.fitting import ScoredRows
from dawn.schemes.tint.looks import Look
from dawn.schemes.tint.options import TintOptions
from dawn.schemes.tint.tinter import Tinter
from experiments.marked import OUT_OF_REACH, MarkedApi
from victim_api.intake.training_sample import TrainingSample
from victim_api.tint import rehearsal
from victim_api.tint.rehearsal import Rehearsal

COST = ("labels_changed", "accuracy_lost", "plain_log_loss", "log_loss_added", "auc_lost")


class TintedApi(MarkedApi):
    def __init__(
        self,
        victim: Predict,
        sample: np.ndarray,
        classes: int,
        seed: int,
        rate: float | None = None,
        options: TintOptions | None = None,
        design: Design | None = None,
        truth: np.ndarray | None = None,
    ) -> None:
        """A `design` that was fitted before spares fitting it again.

        A table gets synthetic probes. A study's images and texts are public, so they are their own probes.
        """
        self._sample = sample
        self._again = partial(TintedApi, victim, sample, classes, seed)
        if isinstance(victim, Model):
            kind = victim.input_kind
        else:
            kind = inputs.of(InputSpec(name="input", datatype="float32", shape=sample.shape[1:]))
            victim = _remembering(victim, sample.shape[1:])
        mapping = kind.calibrate(sample, None)
        assert mapping is not None
        super().__init__(victim, sample.shape[1:], classes, rate, seed, mapping)
        if design:
            self.gateway.registration.keep(NAME, serving.pack(design.pack(), serving.Kept()))
        probes = None if kind.suits_trees else sample
        self.design = self.gateway.tint(TrainingSample(sample, truth, probes), options).design

    def with_sample_as_probes(self) -> Design:
        """The same tint, with rows of the sample as its probes."""
        card, model, random = self.gateway.card, self.owner.model, np.random.default_rng(0)
        held, fitted = TrainingSample(self._sample).split(card.input_kind)
        rows, probes = (
            self._sample[fitted],
            self._sample[np.concatenate([held, fitted])][: len(self.design.probes)],
        )
        other = fitting.fit(
            card,
            ScoredRows(rows, model(rows)),
            ScoredRows(probes, model(probes)),
            TintOptions(1),
            random,
            features=self.design.features,
        )
        return replace(self.design, probes=other.probes, references=other.references)

    def rehearsed(self) -> Rehearsal:
        """As `dawn protect` ends."""
        card, model, random = self.gateway.card, self.owner.model, np.random.default_rng(0)
        return rehearsal.of(
            card, model, self.design, self._sample, None, random, lambda _: None, (model, None)
        )

    def z_on_probes(self, design: Design, suspect: Predict) -> float:
        """Against this API's table, on all of a design's probes. A hearing would send its own."""
        card = self.gateway.card
        baseline = Tinter(design, card.input_kind, card.width).baseline(self.owner.model(design.probes))
        look = Look.whole(baseline, log_probabilities(suspect(design.probes)))
        return count(directions.of(look), serving.shared(self.gateway.kept(NAME) or b"", card)[1]).z

    def at_strength(self, share: float, rate: float | None = None) -> "TintedApi":
        """A fresh API, with the same features."""
        terms = self.design.terms.model_copy(update={"strength": share * self.design.terms.strength})
        return self._again(rate, design=replace(self.design, terms=terms))

    def without_marks(self, rows: np.ndarray) -> np.ndarray:
        return self.gateway.tinted(rows)

    def hear_tint(
        self, suspect: Predict, threshold: float = OUT_OF_REACH, refused: float = 0
    ) -> dict[str, Any]:
        """The bits at the best look, after the charges, and the look at which a hearing would stop."""
        self.simulation.forget_hearings()
        filing = self.gateway.tint_claim(SUSPECT)
        api = refusing(answering(suspect, self.design.probes), refused)
        found = self.simulation.hear(self.owner, filing, api, threshold=threshold)[0]
        assert found.effect is not None, found.reason
        result: dict[str, Any] = {"tint_bits": found.bits, "tint": False, "z": found.effect.z}
        if threshold > found.bits >= charges.THRESHOLD:  # again as a judge would, with its safeguards
            self.simulation.forget_hearings()
            found = self.simulation.hear(self.owner, filing, api)[0]
        if found.outcome == "demonstrated":
            result |= {"tint": True, "probes_needed": found.triggers_shown}
        return result


def cost_of(plain: Predict, served: Predict, rows: np.ndarray, truth: np.ndarray) -> dict[str, Any]:
    """To honest clients, of any change to the answers."""
    found = cost.of(log_probabilities(plain(rows)), log_probabilities(served(rows)), truth)
    assert found.before and found.after and found.before.auc and found.after.auc
    return {
        "labels_changed": found.labels_changed,
        "accuracy_lost": 100 * (found.before.accuracy - found.after.accuracy),
        "plain_log_loss": found.before.log_loss,
        "log_loss_added": found.after.log_loss - found.before.log_loss,
        "auc_lost": found.before.auc - found.after.auc,
    }


def answering(suspect: Predict, probes: np.ndarray) -> Predict:
    """The judge sends one row a request. Working the probes out in batches first is far quicker."""
    known = dict(zip((hash(row.tobytes()) for row in probes), suspect(probes), strict=True))

    def answer(rows: np.ndarray) -> np.ndarray:
        found = known.get(hash(rows.tobytes()))
        return suspect(rows) if found is None else found[None]

    return answer


def refusing(suspect: Predict, share: float) -> Predict:
    """An API that refuses this share of its inputs, and the same ones each time."""

    def answer(rows: np.ndarray) -> np.ndarray:
        if crc32(rows.tobytes()) < share * 2**32:
            raise InvalidInput("refused")
        return suspect(rows)

    return answer


def _remembering(victim: Predict, shape: tuple[int, ...]) -> Predict:
    """Every hearing runs the victim on the same batches of probes."""

    @lru_cache(16)
    def scores(packed: bytes) -> np.ndarray:
        return victim(np.frombuffer(packed, np.float32).reshape(-1, *shape).copy())

    return lambda rows: scores(rows.tobytes()) if len(rows) > 500 else victim(rows)
