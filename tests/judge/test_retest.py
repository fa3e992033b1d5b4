import numpy as np
import pytest

from attacks.simulation import SUSPECT
from dawn.errors import Unavailable
from dawn.filings import Again
from dawn.inference.model import Model
from dawn.outputs.answers import Answers
from dawn.outputs.embedding import unit
from dawn.schemes.court import Terms, in_turn
from dawn.schemes.transcript import VECTORS, Heard, Recording, Transcript
from experiments.digits import digit_model, fresh_digits
from judge.rules.retest import retest

ROWS, MODEL = fresh_digits(40, 0), Model(digit_model(0))
TERMS = Terms(party="0x" + "1" * 40, model="0" * 64, retest=True)
ENTRY = {
    "kind": "model",
    "sender": TERMS.party,
    "commitment": "0" * 64,
    "order": 1,
    "block": 1,
    "timestamp": 1,
    "count": 1,
}


class Api:
    """All of the court that a retest may use: it can count no hearing, and open no log."""

    def __init__(self, model):
        self.model, self.asked = model, []

    def secret(self):
        return 0

    def dial(self, suspect, expected, sent):
        self.suspect = suspect

    def ask(self, row):
        self.asked.append(row.tobytes())
        return Answers.of(self.model(row[None]), 1)

    def ask_several(self, rows):
        return in_turn(self.ask, rows)


def gone(rows):
    raise Unavailable("gone")


@pytest.mark.parametrize("vectors", [False, True])
@pytest.mark.parametrize(
    ("model", "answered", "same"),
    [(MODEL, 40, 40), (lambda rows: MODEL(rows) + np.arange(10), 40, 0), (gone, 0, 0)],
)
def test_a_retest_sends_only_recorded_inputs_and_counts_the_answers_that_stayed(
    model, answered, same, vectors
):
    answers = [Heard.of(Api(MODEL).ask(row), 0) for row in ROWS]
    heard = Transcript(
        grade="witnessed",
        claimant=ENTRY,
        input=MODEL.input,
        output={"kind": "embedding" if vectors else "classes"},
        suspect=SUSPECT.model_dump(),
        answers=answers,
    )
    recording = Recording(heard.to_bytes(), ROWS, b"", {VECTORS: unit(MODEL(ROWS))} if vectors else {})
    found = retest(Again(auth="Bearer ours"), recording, TERMS, api := Api(model))
    assert (found.outcome, found.retest.answered, found.retest.same) == ("inconclusive", answered, same)
    assert set(api.asked) <= {row.tobytes() for row in ROWS} and api.suspect.auth == "Bearer ours"
    assert found.description.credential.supplied_by == "accused" and "ours" not in found.model_dump_json()
