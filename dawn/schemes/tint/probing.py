"""Put probes to the suspect. Their choice, order and bytes owe nothing to a table or to the claim."""

from collections.abc import Iterator
from itertools import islice

import numpy as np

from dawn.commitments import ModelCard
from dawn.errors import InvalidInput
from dawn.outputs import labels
from dawn.outputs.answers import Answers
from dawn.schemes import fit
from dawn.schemes.interview import Interview
from dawn.schemes.nearness import finite
from dawn.schemes.tint import looks
from dawn.schemes.tint.classes.views import LEAST_SCORE
from dawn.schemes.tint.collected import Collected, padded
from dawn.schemes.tint.looks import Baseline, Look
from dawn.schemes.tint.numbers import views as numbers
from dawn.schemes.transcript import Heard

FRESH = 2000  # probes that each further hearing begins with, while the pool lasts
_MADE_UP = 6  # answers to inputs of the judge's own, in twice as many tries at most
_RELAYED, _MOST_CHANGE = 50, 0.1  # probes that are tried, and a share of their spread
_LEAST_VARIETY = 16  # of the scores that answers have, or of the dimensions that vectors span


class Probing:
    def __init__(
        self,
        interview: Interview,
        card: ModelCard,
        probes: np.ndarray,
        hearing: int,
    ) -> None:
        self.interview, self._card, self._probes = interview, card, probes
        self.input_kind, self.output_kind = card.input_kind, card.output_kind
        blocks = np.array_split(np.arange(len(probes)), max(1, len(probes) // FRESH))
        turned = blocks[(hearing - 1) % len(blocks) :] + blocks[: (hearing - 1) % len(blocks)]
        order = np.concatenate([interview.random.permutation(block) for block in turned])
        self.collected, self.heard = Collected(order), list[Heard]()
        # These count no bits. They come first, so that no quota can leave them out.
        given = filter(None, (interview.ask_made_up() for _ in range(2 * _MADE_UP)))
        aside = [self._read(answer) for answer in islice(given, _MADE_UP)]
        self.elsewhere = padded(aside) if len(aside) == _MADE_UP else None

    @property
    def sent(self) -> int:
        return len(self.collected.is_answered)

    @property
    def missing(self) -> int:
        return self.sent - len(self.heard)

    def rounds(self) -> Iterator[int]:
        """Send probes in growing rounds, and give the size of the look after each.

        If the suspect stops answering, the last look is the largest that ends before it stopped.
        """
        is_answered, taken, pool = self.collected.is_answered, self.collected.looks, len(self._probes)
        for count in looks.usual(pool):
            self._ask_up_to(count)
            if self.sent == count and self.heard:
                taken.append(count)
                yield count
            if self.interview.has_given_up:
                reached = max((at for at, was in enumerate(is_answered, 1) if was), default=0)
                shorter = [
                    size for size in looks.when_cut_short(pool) if max(taken, default=0) < size <= reached
                ]
                if shorter and any(is_answered[: shorter[-1]]):
                    taken.append(shorter[-1])
                    yield shorter[-1]
                return

    def _ask_up_to(self, count: int) -> None:
        for asked in self.interview.ask_probes(
            self._probes, self.collected.order[self.sent : count].tolist()
        ):
            self.collected.is_answered.append(bool(asked.answer))
            if asked.answer:
                self.heard.append(Heard.of(asked.answer, asked.at))
                self.collected.answers.append(self._read(asked.answer))

    def _read(self, answer: Answers) -> np.ndarray:
        """In the form in which answers are compared, and in the claimant's classes if it has any."""
        if not (kind := self.output_kind).has_labels:  # in the precision that a recording keeps
            return kind.comparable(answer.scores, kind.forms[0])[0].astype(np.float32)
        return labels.translate(answer, self.interview.labels, self._card.width)[1][0]

    def inputs(self, look: Look) -> np.ndarray:
        """The probes that were answered in this look."""
        return self._probes[self.collected.order[: len(look.is_answered)][look.is_answered]]

    def shows_enough(self, baseline: Baseline) -> bool:
        """Whether the answers hold what a tint lives in: vectors, or scores that say more than a label."""
        look = self.collected.look(baseline, self.sent)
        if self.output_kind.are_numbers:
            return numbers.shows_enough(look)
        if not self.output_kind.has_labels:
            given, victim = (
                np.linalg.matrix_rank(rows, rtol=1e-4) for rows in (look.answers, look.answered.victim)
            )
            return bool(given >= min(victim, _LEAST_VARIETY))
        scored = sum((answer.shown or 0) > 1 for answer in self.heard)
        sizes = np.unique(np.sort(look.answers).astype(np.float16), axis=0)
        # A hearing reads no score under a floor, which hides all but the label of percentages, for one.
        given, victim = (
            (np.sort(rows)[:, -2] > LEAST_SCORE).sum() for rows in (look.answers, look.answered.victim)
        )
        return bool(2 * scored > len(self.heard) and len(sizes) >= _LEAST_VARIETY and 2 * given >= victim)

    def are_probes_spoilt(self) -> bool:
        """Whether a reseller would relay inputs so unlike the probes that their tint could be another."""
        kind, some = self.input_kind, self._probes[self.collected.order[:_RELAYED]]
        try:
            relayed = np.stack([kind.relayed(row, self.interview.preparation) for row in some])
        except InvalidInput:
            return True
        own, other = (finite(kind.coordinates(rows)).astype(float) for rows in (some, relayed))
        return bool(np.linalg.norm(other - own) > _MOST_CHANGE * np.linalg.norm(own - own.mean(axis=0)))

    def misfit(self, baseline: Baseline) -> str | None:
        look, interview = self.collected.look(baseline, self.sent), self.interview
        if self.output_kind.are_numbers:
            return numbers.misfit(look)
        if not self.output_kind.has_labels:
            return (
                "it gives every input the same vector" if np.ptp(look.answers, axis=0).max() < 1e-6 else None
            )
        given, expected = [answer.names[0] for answer in self.heard], look.answered.victim.argmax(axis=1)
        return fit.misfit(
            given, expected, interview.labels, self._card.labels, interview.widths, interview.unmatched
        )
