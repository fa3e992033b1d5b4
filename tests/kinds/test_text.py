"""Classifiers of text."""

import numpy as np
import pytest
from scipy.special import softmax
from tokenizers import AddedToken, Tokenizer, models, normalizers

from attacks.simulated_gateway import SimulatedGateway
from benchmarks.copies import bag_of_words
from dawn.errors import InvalidInput
from dawn.inference import tokens
from dawn.inference.model import Model
from dawn.inference.remote import Remote
from dawn.inference.suspect import Suspect
from dawn.outputs.answers import log_probabilities
from dawn.schemes.tint import NAME, export
from tests.kinds.cases import Served, phrases, saved, token_model
from tests.support import scripted
from victim_api.intake.models import Options, read
from victim_api.intake.training_sample import TrainingSample

pytestmark = pytest.mark.usefixtures("steady_tables")
TEXTS = ["The value of a name", "", "ÿ and 木, in a much longer text than is any of the others", "is"]


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    folder = tmp_path_factory.mktemp("text")
    (folder / "labels.json").write_text('{"id2label": {"2": "sad", "0": "glad", "1": "sad"}}')
    return Served(folder, token_model(folder, 3), "org/name", labels=folder / "labels.json")


def alone(served):
    model = served.prepared.model
    return np.concatenate([model(model.input_kind.rows([each])) for each in TEXTS])


def test_hugging_faces_form(served):
    given, chances = served.post("/models/org/name", {"inputs": TEXTS}), softmax(alone(served), axis=1)
    for row, own in zip(given, chances, strict=True):
        assert [each["label"] for each in row] == [["glad", "sad", "sad (2)"][at] for at in np.argsort(-own)]
        assert [each["score"] for each in row] == pytest.approx(sorted(own, reverse=True), abs=1e-5)
    [[best]] = served.post("/", {"inputs": TEXTS[0], "parameters": {"top_k": 1}})
    assert best["label"] == given[0][0]["label"]


@pytest.mark.parametrize("format", ["oip", "oip-binary", "mlflow", "tf-serving", "huggingface", "torchserve"])
def test_the_judge_speaks_text_in_each_format(served, format):
    model = served.prepared.model
    with scripted(served.relay) as url:
        answers = Remote(Suspect(url=url, model="org/name", format=format), sent=model.input)(
            model.input_kind.rows(TEXTS)
        )
    assert np.allclose(log_probabilities(answers.scores), log_probabilities(alone(served)), atol=1e-4)


@pytest.mark.parametrize(
    ("document", "message"),
    [
        ({"inputs": " " * 4097 + "the" + " " * 4097}, "must lie in 4,096 bytes"),
        ({"inputs": "the " * 70_000}, "at most 262,144 bytes"),
        ({"inputs": [[1, 2]]}, "a text is missing"),
        ({"inputs": {"text": "a", "other": "b"}}, "takes a text"),
        ({"inputs": []}, "takes a text"),
        ({"inputs": ["a"] * 1025}, "at most 1024 rows"),
        ({"inputs": "a", "parameters": {"function_to_apply": "sigmoid"}}, "must be softmax"),
    ],
)
def test_a_bad_request_is_named(served, document, message):
    assert message in served.refuses("/", **document)


def test_the_tokenizer_is_committed_with_the_file(tmp_path):
    path, own = saved(tmp_path, token_model(tmp_path, 3)), tmp_path / "tokenizer.json"
    first = read(path, Options())
    own.write_text(own.read_text().replace('"lowercase":true', '"lowercase":false'))
    assert read(path, Options()).described["file"] != first.described["file"]
    own.unlink()
    assert Model(first.file).input.text == "tokens"
    with pytest.raises(InvalidInput, match="--tokenizer"):
        read(path, Options())
    own.write_text("{}")
    with pytest.raises(InvalidInput, match=r"not a tokenizer\.json"):
        read(path, Options())


@pytest.mark.parametrize("takes", ["tokens", "string"])
@pytest.mark.slow
def test_an_export_has_the_gateways_tint(served, simulation, takes):
    texts, classes = (each[:2000] for each in phrases())
    file = (
        served.prepared.file
        if takes == "tokens"
        else bag_of_words(texts, 3 * np.eye(4)[classes], 0, hidden=8, epochs=2)
    )
    gateway = SimulatedGateway(simulation, simulation.register(file))
    rows = gateway.card.input_kind.rows(texts + TEXTS)
    assert gateway.tint(TrainingSample(rows, probes=rows[:250])).cost.labels_changed == 0
    exported, plain = Model(export.tinted_model(file, gateway.card, gateway.kept(NAME))), Model(file)(rows)
    assert exported.input.text == takes and np.allclose(exported(rows), gateway(rows), atol=1e-4)
    assert np.allclose(gateway(rows[-3:-2]), gateway(rows)[-3], atol=1e-4)  # an empty text, alone
    assert np.abs(log_probabilities(exported(rows)) - log_probabilities(plain)).mean() > 0.02


def test_a_mark_holds_under_case_and_spacing(served, simulation):
    kind, texts = served.prepared.model.input_kind, phrases()[0][:200]
    gateway = SimulatedGateway(
        simulation, simulation.register(served.prepared.file, mapping=kind.calibrate(None, None)), rate=0.3
    )
    given = gateway(kind.rows(texts)).argmax(axis=1)
    assert (given != served.prepared.model(kind.rows(texts)).argmax(axis=1)).sum() > 20
    assert np.array_equal(gateway(kind.rows([f" {each.upper()}\n" for each in texts])).argmax(axis=1), given)


def test_added_tokens_that_normalise_alike_are_read_the_same_at_each_load():
    tokenizer = Tokenizer(models.WordLevel({"?": 0, "x": 1}, "?"))
    tokenizer.normalizer = normalizers.Lowercase()
    tokenizer.add_tokens([AddedToken(word, normalized=True) for word in ("ab", "AB", "Ab")])
    loaded = [tokens.parsed(tokenizer.to_str()) for _ in range(20)]
    assert {tuple(own.encode(word).ids[0] for word in ("ab", "AB", "Ab", "aB")) for own in loaded} == {
        (2, 3, 4, 2)
    }
