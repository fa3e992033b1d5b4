"""The judge's side of one suspect: inputs one at a time, decoys, and the map of its labels.

Each input travels alone, since an answer can depend on its batch.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import compress

import numpy as np

from dawn import charges
from dawn.commitments import ModelCard
from dawn.errors import InvalidInput, Unavailable
from dawn.inference.suspect import Suspect
from dawn.inputs.kind import Preparation
from dawn.outputs import labels
from dawn.outputs.answers import Answers
from dawn.schemes import openings, transcript
from dawn.schemes.asking import Asker
from dawn.schemes.court import Asked, Classifier, Court
from dawn.schemes.transcript import Heard

HINT = 'check the description, and its labels: "index", "index-from-1", "names" or "derived"'
UNREAD = "it has other fields that vary or are withheld, and the watermark could be in one: name the `output`"
_BEST_NAMES = 10  # of an answer, of which one must be paired with a class
_FIRST_DECOYS = 3  # that may be tried before anything that counts
_RECORDED_DECOYS = 0.2  # of a transcript


def _has_score(answer: Answers) -> np.ndarray:
    """For each entry of one answer, whether it is shown and is not 0."""
    return np.isfinite(answer.scores[0]) & (answer.scores[0] != 0)


class Interview:
    def __init__(
        self, suspect: Suspect, card: ModelCard, shown: np.ndarray, court: Court, ordinary: bool = False
    ) -> None:
        """Decoys are the inputs `shown` if those are `ordinary`; or else the operator's, or blends."""
        self._ordinary = ordinary
        self._suspect, self._card, self._court, self._shown = suspect, card, court, shown
        self._kind, self._reference = card.input_kind, court.reference(card.input)
        self._secret = court.secret()
        self.random = np.random.default_rng(self._secret)
        self.capacity = transcript.capacity(self._kind)
        self.labels = labels.fixed(card.labels).get(suspect.label_matching, {})
        self.decoys: list[tuple[np.ndarray, Heard]] = []
        self.widths: set[int] = set()  # of the answers that should hold every score
        self._longest = 0  # of the answers that were plain lists of numbers
        self.unmatched: set[str] = set()  # some of the labels that had a score, and are no class
        self._asker, self.decoys_sent = Asker(court, self._fault_of), 0
        self._has_begun = False
        self._output: str | None = None  # from which the trial request's answer was read
        self.is_output_picked = False  # in any reply, from several fields
        self._others = defaultdict[str, set[str | None]](set)  # the digests that came with each top label
        self._are_labels_settled = False
        self.charge = 0.0  # in bits, for the answers that were missing while the labels were paired
        self._labelled: tuple[np.ndarray, np.ndarray] | None = None

    @property
    def has_given_up(self) -> bool:
        return self._asker.has_given_up

    @property
    def queries(self) -> int:
        return self._asker.sent

    @property
    def cause(self) -> str:
        """Why the last input went unanswered."""
        return self._asker.cause

    @property
    def may_have_missed_the_answer(self) -> bool:
        """Whether a field that the judge did not read could say more than the label that it did read."""
        return any(len(digests) > 1 or None in digests for digests in self._others.values())

    @property
    def has_reference(self) -> bool:
        """Whether the judge's operator has inputs of this kind."""
        return len(self._reference) > 0

    def label_reference(self, victim: Classifier) -> None:
        """Call it before the model sees anything that depends on a draw, which it could remember."""
        if self._suspect.label_matching == "derived" and self._card.labels:
            # Ordinary inputs were committed before the draw, so they serve as well as the operator's.
            pool = self._reference if len(self._reference) or not self._ordinary else self._shown
            rows, classes = pool[: 30 * len(self._card.labels)], len(self._card.labels)
            if not len(rows):
                raise InvalidInput(
                    "the judge's operator has no reference data from which to derive a label map"
                )
            parts = openings.scored(victim, rows, classes)
            self._labelled = rows, np.concatenate([scores.argmax(axis=1) for _, scores in parts])

    def begin(self) -> None:
        """Make sure of the API with a decoy like any other, and settle its labels. Raises Unavailable."""
        self._court.dial(self._suspect, self._card.answers, self._suspect.sent(self._card.input))
        matching = self._suspect.label_matching
        for _ in range(_FIRST_DECOYS):
            if answer := self.ask_decoy():
                self._has_begun, self._output = True, answer.output
                if self._labelled:
                    self._derive_labels(*self._labelled)
                elif self._card.labels and not any(name in self.labels for name in answer.names):
                    self._asker.cause = f"its labels do not match the model's by {matching}: {HINT}"
                    continue
                self._are_labels_settled = bool(self._card.labels)
                return
        raise Unavailable(self.cause)

    def _fault_of(self, answer: Answers) -> str | None:
        """A server that fails may give its status, zeros, or a word that is no class. A number may be 0."""
        if self._has_begun and answer.output != self._output:
            return "its reply lacked the output that was read from the first one: name the `output`"
        if not (self._card.output_kind.are_numbers or _has_score(answer).any()):
            return "its answer was all zeros, as that to a failed request is"
        if self._card.labels and not answer.names[answer.top[0]].strip():
            return "its answer was empty, as that to a failed request is"
        if self._are_labels_settled and self.labels.keys().isdisjoint(
            compress(answer.names, _has_score(answer))
        ):
            return f"its answer had none of the model's classes: {HINT}"
        # The one probability of two classes is read as two scores, but as a bare label if it is 0 or 1.
        if self._longest > 2 and answer.scores.shape[1] < self._longest:
            return "its answer was shorter than an earlier one, as that to a failed request may be"
        return None

    def perturbed(self, row: np.ndarray, name: bytes) -> np.ndarray:
        """A function of this input, its name and the judge's secret alone, wherever a claim puts it."""
        random = np.random.default_rng([self._secret, int.from_bytes(name)])
        return self._kind.perturbed(row, random, self._card.mapping.noise)

    def ask(self, row: np.ndarray) -> Answers | None:
        return self._measured(self._asker.one(self._prepared(row)))

    def ask_probes(self, probes: np.ndarray, numbers: Sequence[int]) -> Iterator[Asked]:
        """Several at a time, until the suspect stops answering. They must be older than the draw."""
        for asked in self._asker.each(numbers, lambda number: self._prepared(probes[number])):
            self._measured(asked.answer)
            yield asked

    @property
    def preparation(self) -> Preparation:
        return self._suspect.preparation

    def _prepared(self, row: np.ndarray) -> np.ndarray:
        return self._kind.prepared(row[None], self._suspect.preparation)[0]

    def _measured(self, answer: Answers | None) -> Answers | None:
        if answer:
            self.is_output_picked |= answer.is_picked
            if answer.names == list(labels.by_index(len(answer.names))):  # and no selection of labels
                self._longest = max(self._longest, answer.scores.shape[1])
            self._others[answer.names[answer.top[0]] if answer.names else ""].add(answer.others)
            if answer.scored and not self._suspect.wire.takes_files:
                self.widths.add(len(answer.names))
            if self._are_labels_settled and len(self.unmatched) <= len(self._card.labels):
                self.unmatched.update(set(answer.names) - self.labels.keys())
        return answer

    def ask_made_up(self) -> Answers | None:
        """About an input of the judge's own. A working API may refuse that, so a failure is not counted."""
        before = self._asker.failures, self.cause
        answer = self.ask(self._made_up())
        self._asker.failures, self._asker.cause = before
        return answer

    def _made_up(self) -> np.ndarray:
        """One of the operator's inputs, or else a secret blend of two of the claimant's."""
        if len(self._reference):
            return self.random.choice(self._reference)
        first, second = self.random.choice(len(self._shown), 2, replace=len(self._shown) < 2).tolist()
        return self._kind.blend(self._shown[first], self._shown[second], self.random)

    def ask_decoy(self) -> Answers | None:
        row = self.random.choice(self._shown) if self._ordinary else self._made_up()
        row, asked_at = self._kind.perturbed(row, self.random, self._card.mapping.noise), self._court.now()
        self.decoys_sent += 1
        answer = self.ask(row)
        if answer and len(self.decoys) < int(_RECORDED_DECOYS * self.capacity):
            self.decoys.append((row, Heard.of(answer, asked_at)))
        return answer

    def _derive_labels(self, rows: np.ndarray, victim: np.ndarray) -> None:
        """The map shapes the evidence, so these too go in a secret order, and missing ones are charged."""
        by_width = defaultdict[int, list[tuple[list[str], int]]](list)
        for at in self.random.permutation(len(rows)).tolist():
            row, label = rows[at], int(victim[at])
            if self.has_given_up:
                raise Unavailable(self.cause)
            if answer := self.ask(row):
                first, *next_best = np.argsort(-answer.scores[0], kind="stable")[:_BEST_NAMES]
                best = [first, *compress(next_best, _has_score(answer)[next_best])]
                by_width[len(answer.names)].append(([answer.names[place] for place in best], label))
        # An answer may be a failure if it has an unusual number of scores, or its names stay unpaired.
        pairs = max(by_width.values(), key=len, default=[])
        self.labels = labels.derive([names[0] for names, _ in pairs], [label for _, label in pairs])
        answered = sum(any(name in self.labels for name in names) for names, _ in pairs)
        self.charge = charges.for_missing(len(rows), len(rows) - answered)
