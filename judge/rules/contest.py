"""A contest: the accused shows that the API served a model that is the original.

It is judged on the answers recorded at the hearing. Asking the API again would let the accused swap
in an older, innocent model. The finding says whether they match and never where they differ.
"""

from itertools import takewhile
from operator import eq

import numpy as np

from dawn import mapping, marking, nearby, triggers
from dawn.bundles import Exhibits, Opening
from dawn.commitments import ModelCard
from dawn.errors import InvalidInput
from dawn.inference import images
from dawn.inference.suspect import UPLOADS
from dawn.verdict import Dialled, Finding
from judge.rules import labels, openings, origin
from judge.rules.court import Court, Loaded, Minutes, Terms
from judge.rules.transcript import Heard, Transcript

STEPS = {
    "rule-2": "The accused's model is on the board, and is the one shown.",
    "answers": "That model gives the answers recorded at the hearing.",
    "rule-3": "It was on the board before the claimant's model, so the claim does not hold.",
    "rule-4": "The model that was published first is the original.",
    "origin": "Unless the later party's seed, and only that, is in both models.",
}
SCORE_TOLERANCE = 0.01
EXCUSED_TIES = 0.02  # any more, and a flat model would match everything


def contest(
    opening: Opening,
    exhibits: Exhibits,
    heard: Transcript,
    rows: np.ndarray,
    claimed: bytes,
    terms: Terms,
    court: Court,
) -> Finding:
    """`rows` were put to the API at the hearing, and `claimed` is the claimant's model."""
    minutes, suspect = Minutes(STEPS), heard.suspect
    dialled = Dialled(url=suspect.url, model=suspect.model, format=suspect.format)
    minutes.facts |= {"grade": heard.grade, "suspect": dialled, "timeline": [heard.claimant]}
    try:
        with minutes.step("rule-2"):
            registered = court.model_entry()
            if registered is None:
                raise InvalidInput("the accused's model is not on the board under the accused's address")
            minutes.facts["timeline"].append(registered)
            card = openings.open_model(opening, exhibits.model, terms)

        # Before the model sees any query: who cannot win learns nothing about the transcript.
        first = "accused" if registered.order < heard.claimant.order else "claimant"
        minutes.note("rule-4", True, f"The {first}'s model was published first.")
        seeds = origin.Seeds(opening.seed, exhibits.model, heard.seed, claimed)
        if original := seeds.against(first):
            shown = f"the {original}'s seed is in both models, at {seeds.bits:.0f} bits or more"
            minutes.note("origin", original == "accused", f"That does not count: {shown}.")
            if original == "claimant":
                raise InvalidInput(f"the accused's model was registered first, but {shown}")
            ground = f"the API served the accused's model, and {shown}"
        else:
            ground = "the API served a model that was on the board before the claimant's"
            with minutes.step("rule-3"):
                if first == "claimant":
                    raise InvalidInput("the accused's model was not on the board before the claimant's")

        with minutes.step("answers"):
            model = court.load(exhibits.model, card)
            inputs = _as_received(rows, heard, card)
            marks = np.full(len(inputs), labels.UNMATCHED)
            # A forger can collect the accused's own marks, but only for a self-attested claim.
            if heard.grade == "self-attested" and exhibits.records:
                marks = _own_marks(inputs, opening, exhibits, card, model, terms, court)
            readings = (labels.by_index(len(card.labels)), labels.by_name(card.labels))
            scores = np.concatenate(
                [each for _, each in openings.scored(model.scores, inputs, len(card.labels))]
            )
            if not any(_matches(heard.answers, scores, marks, reading) for reading in readings):
                raise InvalidInput("the accused's model does not give the answers recorded at the hearing")
    except InvalidInput as error:
        return minutes.close("upheld", str(error))
    return minutes.close("overturned", ground)


def _as_received(rows: np.ndarray, heard: Transcript, card: ModelCard) -> np.ndarray:
    sent = heard.suspect.prepare(rows, heard.input)
    if heard.suspect.format in UPLOADS:
        return np.stack([images.decode(images.encode(pixels), card.input) for pixels in sent])
    return card.input.rows(sent)


def _matches(answers: list[Heard], scores: np.ndarray, marks: np.ndarray, reading: labels.LabelMap) -> bool:
    ties = 0
    for answer, own, mark in zip(answers, scores, marks, strict=True):
        if not all(name in reading for name in answer.names):
            return False
        classes = [reading[name] for name in answer.names]
        if classes[0] == mark:  # the accused's gateway handed the same scores to other classes
            expected = np.sort(own)[::-1][: len(classes)]
        elif own[classes[0]] > own.max() - marking.NEAR_TIE:
            expected = own[classes]
            ties += bool(classes[0] != own.argmax())
        else:
            return False
        if answer.probabilities and np.abs(np.exp(expected) - answer.probabilities).max() > SCORE_TOLERANCE:
            return False
    return ties <= EXCUSED_TIES * len(answers)


def _own_marks(
    inputs: np.ndarray,
    opening: Opening,
    exhibits: Exhibits,
    card: ModelCard,
    model: Loaded,
    terms: Terms,
    court: Court,
) -> np.ndarray:
    """The class that the accused's gateway drew for each input, where it did.

    The accused opens its witnessed log from the start, and only the first trigger near an input
    counts, with a fair draw among the model's own candidates. So it cannot draw until it is lucky.
    """
    opened, key = openings.open_triggers(exhibits, card, terms), openings.open_key(opening, card, terms)
    draws = court.draws()[0]
    in_log = list(takewhile(bool, map(eq, draws["commitment"].tolist(), opened.commitments)))
    unbroken = opened.inputs[: len(in_log)]
    mapped = mapping.build(key, card.input.shape, card.mapping, model.hidden)
    index = nearby.Index()
    for start in range(0, len(unbroken), 256):
        index.add(mapped.describe(key, unbroken[start : start + 256])[1][:, 0])
    marks = np.full(len(inputs), labels.UNMATCHED)
    for at, row in enumerate(inputs):
        near = index.near(mapped.describe(key, row[None])[1]).get(0, [])
        number = next((n for n in near if mapped.confirms(row, opened.inputs[n])), None)
        if number is not None:
            record = opened.records[number]
            scores = next(openings.scored(model.scores, opened.inputs[number][None], len(card.labels)))[1][0]
            offered = record["candidates"][record["weights"] > 0]
            fair = np.array_equal(offered, marking.candidates(scores, len(offered) + 1))
            if fair and record["weights"].max() == 1:
                marks[at] = triggers.drawn_class(record, draws["seed"][number].tobytes())
    return marks
