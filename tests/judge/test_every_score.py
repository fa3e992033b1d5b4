"""The judge asks for all the scores that an API has, and reads the output that holds them."""

import json
import pickle
import zlib

import numpy as np
import pytest

from dawn.errors import Unavailable
from dawn.inference.suspect import Suspect
from dawn.outputs.kind import OutputSpec, digest_of_others
from judge.dialler import Dialler
from tests.dawn.test_remote import LOOPBACK
from tests.support import scripted

CLASSES = 10
SCORES = (np.arange(1, CLASSES + 1) / 55).tolist()


def asked(server, rows, expected=None, **fields):
    with scripted(server) as url:
        dialler = Dialler(
            Suspect(url=url, model="m", **fields), LOOPBACK, expected or OutputSpec(width=CLASSES)
        )
        return [dialler.ask(rows) for _ in range(2)]


def hugging_face(request, body):
    wanted = json.loads(body).get("parameters", {}) if body[:1] == b"{" else {}
    if wanted and wanted["function_to_apply"] != "softmax":
        return 400, {}, b""
    ranked = [{"label": str(n), "score": SCORES[n]} for n in reversed(range(CLASSES))]
    return 200, {}, ranked[: wanted.get("top_k", 5)]


def mlserver_sklearn(request, body):
    if request.command == "GET":
        return 200, {}, {"name": "m", "inputs": [], "outputs": []}
    outputs = {
        "predict": {"datatype": "INT64", "shape": [1, 1], "data": [9]},
        "predict_proba": {"datatype": "FP64", "shape": [1, CLASSES], "data": SCORES},
    }
    wanted = json.loads(body).get("outputs", [{"name": "predict"}])
    return 200, {}, {"outputs": [each | outputs[each["name"]] for each in wanted]}


def tf_estimator(*_):
    row = {
        "all_class_ids": list(range(CLASSES))[::-1],
        "embedding": [0.5] * 32,
        "class_ids": [9],
        "p": SCORES,
    }
    return 200, {}, {"predictions": [row]}


@pytest.mark.parametrize(
    ("server", "format"),
    [(hugging_face, "huggingface"), (mlserver_sklearn, "oip"), (tf_estimator, "tf-serving")],
)
def test_the_judge_gets_every_score(server, format):
    for answers in asked(server, np.zeros((1, 8, 8, 3), np.uint8), format=format):
        assert dict(zip(map(int, answers.names), answers.scores[0], strict=True)) == dict(enumerate(SCORES))


def test_an_api_that_refuses_to_show_more_is_asked_plainly_from_then_on():
    bodies = []

    def server(request, body):
        bodies.append(body[:1])
        return (400, {}, b"") if body[:1] == b"{" else hugging_face(request, body)

    assert [len(each.names) for each in asked(server, np.zeros((1, 8, 8, 3)), format="huggingface")] == [5, 5]
    assert bodies.count(b"{") == 1


def test_a_request_for_every_score_still_shows_whether_the_plain_output_varies():
    labels = iter([9, 9, 9, 3])

    def server(request, body):
        status, headers, reply = mlserver_sklearn(request, body)
        for output in reply["outputs"]:
            if output["name"] == "predict":
                output["data"] = [next(labels)]
        return status, headers, reply

    with scripted(server) as url:
        dialler = Dialler(Suspect(url=url, model="m", format="oip"), LOOPBACK, OutputSpec(width=CLASSES))
        first, same, other = (dialler.ask(np.zeros((1, 4))) for _ in range(3))
    assert first.output == "predict_proba" and first.others == same.others != other.others


def labelled(names, shown_by_default):
    def server(request, body):
        wanted = json.loads(body)["parameters"]["top_k"] if body[:1] == b"{" else shown_by_default
        return 200, {}, [{"label": name, "score": 0.5 ** (at + 1)} for at, name in enumerate(names)][:wanted]

    return server


def test_the_judges_own_top_k_hides_no_further_label():
    server = labelled(list(map(str, range(2 * CLASSES))), 5)
    for answers in asked(server, np.zeros((1, 8, 8, 3), np.uint8), format="huggingface"):
        assert len(answers.names) > CLASSES


@pytest.mark.parametrize("width", [1, 3])
@pytest.mark.parametrize("further", [[], ["version", "better"]])
def test_labels_behind_a_models_numbers_are_taken_to_be_withheld(width, further):
    server = labelled([f"LABEL_{at}" for at in range(width)] + further, width)
    expected = OutputSpec(kind="numbers", width=width)
    for answers in asked(server, np.zeros((1, 8, 8, 3), np.uint8), expected, format="huggingface"):
        assert (answers.others is None) == bool(further)


@pytest.mark.parametrize(("shape", "takes_plain"), [([-1, CLASSES], False), (None, True), (-1, True)])
def test_a_withheld_output_is_missed_behind_an_odd_shape_or_a_refused_plain_request(shape, takes_plain):
    def server(request, body):
        if request.command == "GET":
            return 200, {}, {"outputs": [{"name": name, "shape": shape} for name in ("scores", "better")]}
        scores = {"name": "scores", "datatype": "FP64", "shape": [1, CLASSES], "data": SCORES}
        return (200, {}, {"outputs": [scores]}) if takes_plain or b"outputs" in body else (400, {}, b"")

    assert [answers.others for answers in asked(server, np.zeros((1, 4)), format="oip")] == [None, None]


def test_neither_of_two_outputs_with_one_name_is_read():
    scores = {"name": "scores", "datatype": "FP64", "shape": [1, CLASSES], "data": SCORES}
    with pytest.raises(Unavailable, match="two outputs have the same name"):
        asked(lambda *_: (200, {}, {"outputs": [scores, scores]}), np.zeros((1, 4)), format="oip")


@pytest.mark.parametrize("format", ["tf-serving", "mlflow"])
@pytest.mark.parametrize(
    "reply",
    [
        lambda label: {"predictions": [SCORES], "labels": [label]},
        lambda label: {"predictions": [{"scores": SCORES, label: True}]},
    ],
    ids=["beside the predictions", "as a field's name"],
)
def test_a_label_that_is_not_read_is_seen_to_vary(format, reply):
    labels = iter(["cat", "dog"])
    first, second = asked(lambda *_: (200, {}, reply(next(labels))), np.zeros((1, 4)), format=format)
    assert first.others != second.others


@pytest.mark.parametrize("format", ["tf-serving", "mlflow"])
def test_a_name_settles_the_doubt_only_if_that_output_was_read(format):
    def server(*_):
        return (
            200,
            {},
            {"predictions": [SCORES], "better": [np.random.default_rng().random(CLASSES).tolist()]},
        )

    for name in ("better", "predictions", "absent"):
        first, second = asked(server, np.zeros((1, 4)), format=format, output=name)
        assert (first.scores[0].tolist() == SCORES) == (name != "better")
        assert (first.others == second.others) == (name != "absent")


def test_one_failed_request_for_metadata_hides_no_declared_output():
    statuses = iter([502, 200])

    def server(request, body):
        if request.command == "GET":
            return next(statuses), {}, {"outputs": [{"name": "scores"}, {"name": "better"}]}
        scores = {"name": "scores", "datatype": "FP64", "shape": [1, CLASSES], "data": SCORES}
        return 200, {}, {"outputs": [scores]}

    assert asked(server, np.zeros((1, 4)), format="oip", input="x")[1].others is None


def test_an_id_cannot_make_up_for_a_label_that_varies():
    """A CRC-32 takes any text that ends in its own CRC to one value, whatever follows."""
    start = pickle.dumps([("label", b"cat....")]).partition(b"cat")[0]
    fields = [{"label": text + zlib.crc32(start + text).to_bytes(4, "little")} for text in (b"cat", b"dog")]
    assert len({zlib.crc32(pickle.dumps(list(own.items()))) for own in fields}) == 1
    assert len({digest_of_others(own, []) for own in fields}) == 2


@pytest.mark.parametrize("is_given_on_request", [True, False])
@pytest.mark.parametrize("other", ["better", "code", "status"])
def test_an_output_that_is_declared_is_asked_for_and_missed_if_it_is_withheld(other, is_given_on_request):
    def server(request, body):
        if request.command == "GET":
            return 200, {}, {"outputs": [{"name": name} for name in ("scores", other)]}
        wanted = [output["name"] for output in json.loads(body).get("outputs", [])]
        data = {"scores": SCORES}
        if other in wanted and is_given_on_request:
            data[other] = np.random.default_rng().random(CLASSES).tolist()
        tensor = {"datatype": "FP64", "shape": [1, CLASSES]}
        return 200, {}, {"outputs": [tensor | {"name": name, "data": own} for name, own in data.items()]}

    first, second = asked(server, np.zeros((1, 4)), format="oip")
    if is_given_on_request:
        assert first.others and second.others and first.others != second.others
    else:
        assert second.others is None
    assert asked(server, np.zeros((1, 4)), format="oip", output="scores")[1].others == ""
