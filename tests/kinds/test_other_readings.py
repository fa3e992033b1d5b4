"""A claimant picks its own kind of input and output. The accused's contest must not depend on that."""

import base64

import numpy as np
import onnx
import pytest

from attacks.simulated_gateway import SimulatedGateway
from attacks.simulation import SUSPECT, SimulatedCourt
from dawn import inputs
from dawn.commitments import ModelCard
from dawn.inference import notes
from dawn.inference.notes import Notes
from dawn.inputs import pixels
from dawn.inputs.spec import InputSpec
from dawn.schemes.tint.options import TintOptions
from dawn.schemes.transcript import Transcript
from experiments.digits import digit_model, fresh_digits, random_linear
from tests.tint.cases import tinted
from victim_api.intake.training_sample import TrainingSample

pytestmark = pytest.mark.usefixtures("steady_tables")


def received(simulation, accused, spec, rows, format):
    suspect = SUSPECT.model_dump() | {"format": format}
    heard = Transcript(
        grade="witnessed", claimant=simulation.post("0x" + "1" * 40, bytes(32)), input=spec, suspect=suspect
    )
    return heard.as_received(inputs.of(spec).rows(rows)[0], ModelCard.parse(accused.card, "the card"))


def test_a_text_may_be_an_image(simulation):
    image, text = (
        np.arange(64).reshape(8, 8, 1),
        InputSpec(name="t", datatype="uint8", shape=(4096,), text="string"),
    )
    accused, sent = (
        simulation.register(random_linear((1, 8, 8), 3), "bytes"),
        base64.b64encode(pixels.encode(image)).decode(),
    )
    assert np.allclose(received(simulation, accused, text, [sent], "huggingface").ravel(), image.ravel())


@pytest.mark.parametrize(
    ("format", "expected"), [("mlflow", [3, 1, 2]), ("tf-serving", [1, 2, 3]), ("oip", [1, 2, 3])]
)
def test_columns_arrive_as_their_format_sends_them(simulation, format, expected):
    named = InputSpec(name="x", datatype="float32", shape=(3,), names=("1", "2", "0"))
    assert (
        received(simulation, simulation.register(random_linear((3,), 3)), named, [[1, 2, 3]], format).tolist()
        == expected
    )


def framed_through_marks(simulation):
    """The claimant reads the accused's scores as a vector, and has the probes marked on which that pays."""
    rows, proto = fresh_digits(10_000, 1), onnx.load_model_from_string(digit_model(0))
    notes.add(proto, Notes(embedding=True))
    forged = SimulatedGateway(simulation, forger := simulation.register(proto.SerializeToString()))
    forged.tint(TrainingSample(rows, probes=rows), TintOptions(dimensions=1000))
    gateway = SimulatedGateway(simulation, accused := simulation.register(digit_model(0)), rate=1)
    plain = accused.model(rows)
    framed = rows[((forged(rows) - plain) * np.eye(10)[plain.argmax(axis=1)]).sum(axis=1) < 0]
    marked = dict(zip(map(bytes, framed), gateway(framed), strict=True))

    def api(asked):
        return marked.get(bytes(asked[0]), accused.model(asked)[0])[None]

    # This framing gives 30 to 50 bits, so the threshold is lowered. It stays above the contest's bar of 20.
    heard = simulation.hear(forger, forged.tint_claim(SUSPECT), api, threshold=30)[1]
    return heard and simulation.contest(accused, *gateway.contest(), heard)


@pytest.mark.slow
def test_a_gateway_that_was_framed_through_its_marks_overturns_a_claim_on_embeddings():
    # Under some tables the framing falls short, and leaves nothing to contest.
    contested = next(filter(None, (framed_through_marks(SimulatedCourt(seed)) for seed in range(6))))
    assert contested.outcome == "overturned" and "own gateway" in contested.reason


@pytest.mark.slow
def test_a_tints_probes_pair_the_labels_where_the_judge_has_no_data(simulation):
    owner, gateway = tinted(simulation)
    claim = gateway.tint_claim(SUSPECT.model_copy(update={"labels": "derived"}))
    assert simulation.hear(owner, claim, lambda rows: gateway(rows)[:, ::-1])[0].outcome == "demonstrated"
