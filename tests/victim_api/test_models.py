"""Models of every kind that the gateway takes, and every kind of answer."""

import numpy as np
import pytest
import requests
import skl2onnx
from sklearn.linear_model import LogisticRegression
from threadpoolctl import threadpool_info, threadpool_limits
from werkzeug.test import Client

from dawn.errors import InvalidInput
from dawn.inference.model import Model
from experiments.digits import digit_model, digits, fresh_digits, random_linear
from tests.support import scores, stored_triggers
from victim_api.gateway import protect
from victim_api.serving.worker import GatewayWorker
from victim_api.settings import Settings


def ask(app, key, rows):
    reply = Client(app).post("/invocations", json={"inputs": rows.tolist()}, headers={"X-API-Key": key})
    assert reply.status_code == 200, reply.text
    return np.array(reply.json["predictions"])


def protected(owner, file, *options, **settings):
    """Asks a gateway around a function, in this process."""
    owner.register(file, *options)
    app, key = protect(Model(file), owner.home.path, **settings), owner("client", "add", "c")["key"]
    return lambda rows: ask(app, key, rows)


@pytest.mark.parametrize(
    ("classes", "options", "changed"),
    [(2, {}, 0.25), (3, {"softmax": True}, 0.5), (10, {"batch": 1}, 0.5), (10_000, {}, 0.5)],
    ids=["binary", "probabilities", "fixed-batch", "most-classes"],
)
def test_the_configured_share_of_answers_changes(party, classes, options, changed):
    file, rows = random_linear((8,), classes, **options), np.random.default_rng(0).normal(size=(300, 8))
    answers, true = protected(party(), file, rate=0.5)(rows), Model(file)(np.float32(rows))
    assert np.allclose(np.sort(answers), np.sort(true), atol=1e-4)
    assert np.mean(answers.argmax(axis=1) != true.argmax(axis=1)) == pytest.approx(changed, abs=0.15)
    # The class given is among the 34 that the model finds most likely.
    assert ((true > true[np.arange(300), answers.argmax(axis=1), None]).sum(axis=1) <= 33).all()


def test_a_top_k_api_marks_among_the_classes_that_it_shows(party):
    rows = fresh_digits(200, 0)
    answers = protected(party(), digit_model(0), rate=0.5, show="3")(rows)
    best = Model(digit_model(0))(rows).argsort(axis=1)[:, -3:]
    assert ((answers > 0).sum(axis=1) == 3).all()
    assert (answers.argmax(axis=1)[:, None] == best[:, :2]).any(axis=1).sum() > 50
    assert (answers.argmax(axis=1)[:, None] == best).any(axis=1).all()


def test_a_label_api_shows_no_score(party):
    rows = fresh_digits(200, 0)
    answers = protected(party(), digit_model(0), rate=0.5, show="labels")(rows)
    assert answers.shape == (200,)
    assert 50 < (answers != Model(digit_model(0))(rows).argmax(axis=1)).sum() < 150


def test_a_near_tie_is_never_marked(party):
    owner, file = party(), random_linear((8,), 5, softmax=True)
    protected(owner, file, rate=1)(np.random.default_rng(0).normal(size=(50, 8)) * 1e-4)
    assert not stored_triggers(owner)


@pytest.mark.parametrize(("mapping", "least"), [("robust", 0.95), ("median", 0.5)])
def test_a_tables_marks_hold_under_noise(party, mapping, least):
    owner, rows = party(), fresh_digits(300, 0)
    np.save(sample := owner.folder / "sample.npy", fresh_digits(500, 1))
    api = protected(owner, digit_model(0), "--mapping", mapping, "--sample", sample, rate=0.3)
    first = api(rows).argmax(axis=1)
    marked = first != Model(digit_model(0))(rows).argmax(axis=1)
    again = api(rows + np.random.default_rng(0).uniform(-0.005, 0.005, rows.shape)).argmax(axis=1)
    assert marked.sum() > 30 and (again == first)[marked].mean() >= least


def test_an_input_stays_unmarked_when_a_stream_of_near_copies_follows_it(party):
    file, random = random_linear((1, 16, 16), 10), np.random.default_rng(0)
    api, rows = (
        protected(party(), file, "--scale", "signed", rate=0.2),
        random.uniform(-1, 1, (60, 1, 16, 16)),
    )
    first = api(rows).argmax(axis=1)
    plain = first == Model(file)(np.float32(rows)).argmax(axis=1)
    for _ in range(10):
        copies = np.float32(rows + random.uniform(-0.05, 0.05, rows.shape))
        again = api(copies).argmax(axis=1)
        assert (again == np.where(plain, Model(file)(copies).argmax(axis=1), first)).mean() >= 0.95
    assert (api(rows).argmax(axis=1) == first).all()


def test_a_function_that_is_not_the_registered_model_is_refused(party):
    owner = party()
    owner.register(digit_model(0))
    with pytest.raises(InvalidInput, match="registered model's answers"):
        ask(protect(Model(digit_model(1)), owner.home.path), "", fresh_digits(1, 0))


def test_a_gateway_with_its_own_process_leaves_the_cores_to_the_model(party):
    owner = party()
    owner.register(digit_model(0))
    for function, threads in ((Model(digit_model(0)), 2), (None, 1)):
        with threadpool_limits(2, "blas"):
            GatewayWorker(Settings(owner.home), function)
            assert {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"} == {
                threads
            }


def test_a_label_output_beside_the_scores_follows_the_mark(party):
    owner, (rows, labels) = party(), digits()
    fitted = LogisticRegression(max_iter=300).fit(rows, np.array(list("abcdefghij"))[labels])
    owner.register(skl2onnx.to_onnx(fitted, rows[:1]).SerializeToString())
    with owner.start("gateway", "up", "--rate", 0.5) as gateway:
        api = owner.api(gateway.url)
        sent = {"inputs": rows[:100].tolist()}
        reply = requests.post(f"{gateway.url}/invocations", json=sent, headers={"Authorization": api.auth})
        best = scores(api, rows[:100]).argmax(axis=1)
    given = reply.json()["predictions"]["output_label"]
    assert given == fitted.classes_[best].tolist() and (given != fitted.predict(rows[:100])).sum() > 20
