"""Each kind from `dawn protect` to a verdict, over HTTP, with an innocent beside it."""

import json
import pickle

import numpy as np
import openai
import pytest
import requests
from sklearn.neural_network import MLPRegressor
from werkzeug.test import Client

from benchmarks import copies
from dawn.inference.suspect import Suspect
from dawn.outputs.answers import log_probabilities
from dawn.schemes.tint import control
from dawn_judge import protect
from tests import peer_servers
from tests.kinds.cases import people, phrases, pipeline, token_model
from tests.kinds.folders import minilm, text_folder
from victim_api.intake.models import Options, read

pytestmark = pytest.mark.filterwarnings("ignore:Stochastic Optimizer")
TEXTS, QUERIES = phrases()[0][:2000], phrases()[0][2000:8000]


def in_batches(ask, rows):
    return np.concatenate([ask(rows[at : at + 500]) for at in range(0, len(rows), 500)])


def heard(owner, file, format, *options):
    with owner.start("serve", owner.write("suspect.onnx", file), *options) as suspect:
        return owner.claim(Suspect(url=suspect.url, model="suspect", format=format, requests_per_second=1000))


def lacks_the_tint(found):
    """Of a model of random weights. It is so far from the owner's that it may fail a control."""
    doubts = (control.FAILED, "even a reseller", "other classes of the model", "in another order")
    is_in_doubt = any(doubt in found["reason"] for doubt in doubts)
    return found["bits"] < 0 and (found["outcome"] == "not-demonstrated" or is_in_doubt)


def material(owner, probes):
    return (
        "--sample",
        owner.write("sample.txt", "\n".join(TEXTS)),
        "--probes",
        owner.write("probes.txt", "\n".join(TEXTS[:probes])),
    )


def test_a_pipeline_behind_mlflow(party):
    owner, thief, (fitted, file), (frame, classes) = party(), party(), pipeline(), people()
    frame.assign(band=classes).to_csv(sample := owner.folder / "sample.csv")
    frame[:1000].to_parquet(probes := owner.folder / "probes.parquet")
    options = ("--sample", sample, "--truth-column", "band", "--probes", probes, "--columns", ",".join(frame))
    assert owner("protect", owner.write("model.onnx", file), *options)["cost"]["after"]["accuracy"] > 0.55

    queries = people(8000, 1)[0]
    with peer_servers.mlflow(
        owner.write("model.pickle", pickle.dumps((fitted, frame[:99].to_dict("list"))))
    ) as url:
        upstream = owner.write("upstream.toml", f'url = "{url}/invocations"')
        with owner.start("gateway", "up", "--upstream", upstream) as gateway:
            headers = {"X-API-Key": owner("client", "add", "thief")["key"]}

            def ask(rows):
                sent = {"dataframe_records": json.loads(rows.iloc[:, ::-1].to_json(orient="records"))}
                return requests.post(f"{gateway.url}/invocations", json=sent, headers=headers).json()[
                    "predictions"
                ]["output_probability"]

            logs = np.log(in_batches(ask, queries))
    assert np.array_equal(fitted.classes_[logs.argmax(axis=1)], fitted.predict(queries))

    network = MLPRegressor(hidden_layer_sizes=(128,), learning_rate_init=0.005, max_iter=30, random_state=0)
    copy = copies.table_pipeline(frame, network).fit(queries, logs - logs.mean(axis=1, keepdims=True))
    found = heard(owner, stolen := copies.pipeline_file(copy, frame, 3), "mlflow")
    assert found["outcome"] == "demonstrated", found["reason"]
    assert heard(owner, pipeline(1)[1], "oip")["outcome"] == "not-demonstrated"
    thief.register(stolen)
    assert (
        "not on the board before"
        in thief("contest", found["case"], thief.folder / "model.onnx", "--anyway")["reason"]
    )


def test_a_text_classifier_from_its_folder(party):
    owner, earlier = party(), party()
    earlier.register(innocent := token_model(earlier.folder, 3).SerializeToString())
    owner("protect", text_folder(owner.folder / "birds"), *material(owner, 1000), "--name", "org/birds")
    labels = owner.write("labels.txt", "0 crane\n1 heron\n2 crane")
    with owner.start("gateway", "up") as gateway:
        headers = {"X-API-Key": owner("client", "add", "thief")["key"]}

        def ask(texts):
            rows = requests.post(
                f"{gateway.url}/models/org/birds", json={"inputs": texts}, headers=headers
            ).json()
            return [
                [
                    {each["label"]: each["score"] for each in row}[name]
                    for name in ("crane", "heron", "crane (2)")
                ]
                for row in rows
            ]

        logs = np.log(in_batches(ask, QUERIES))
    copy = copies.bag_of_words(QUERIES, logs - logs.mean(axis=1, keepdims=True), 0, hidden=64, epochs=10)
    found = heard(owner, copy, "huggingface", "--labels", labels)
    assert found["outcome"] == "demonstrated", found["reason"]
    assert lacks_the_tint(
        heard(owner, innocent, "tf-serving", "--tokenizer", earlier.folder / "tokenizer.json")
    )
    # Its file was changed at registration, and its tokenizer runs in the sandbox.
    assert (
        "does not give the answers"
        in earlier("contest", found["case"], earlier.folder / "model.onnx")["reason"]
    )


def test_minilm_through_openais_client(party):
    owner = party()
    done = owner("protect", minilm(), *material(owner, 500))
    assert done["name"] == "all-MiniLM-L6-v2" and done["cost"]["least_cosine"] >= 0.98
    assert "no marks" in owner.fails("gateway", "up", "--rate", 0.1, "--port", 0)
    with owner.start("gateway", "up") as gateway:
        client = openai.OpenAI(base_url=f"{gateway.url}/v1", api_key=owner("client", "add", "thief")["key"])
        vectors = in_batches(
            lambda texts: [
                each.embedding for each in client.embeddings.create(model=done["name"], input=texts).data
            ],
            QUERIES[:2000],
        )
    found = heard(owner, copies.bag_of_words(QUERIES[:2000], vectors, 0, True, 128, 15), "openai")
    assert found["outcome"] == "demonstrated", found["reason"]
    assert "embeddings. There it stands" in (owner.home.verdicts / f"{found['case']}.html").read_text()
    assert owner("watermark", "status")["tinted"]
    innocent = token_model(owner.folder, 100).SerializeToString()
    assert lacks_the_tint(heard(owner, innocent, "huggingface", "--embedding", "none"))


@pytest.mark.parametrize(("format", "pooling"), [("huggingface", ()), ("openai", ("--embedding", "none"))])
def test_a_proxy_and_a_function_of_text_give_the_files_own_tinted_answers(party, format, pooling):
    owner = party()
    path = owner.write("model.onnx", token_model(owner.folder, 5).SerializeToString())
    owner("protect", path, *material(owner, 250), *pooling or ["--logits"])
    owner("model", "export", owner.folder / "served.onnx")
    plain, tinted = (
        read(each, Options(embedding="none" if pooling else None)).model
        for each in (path, owner.folder / "served.onnx")
    )
    headers, sent = {"X-API-Key": owner("client", "add", "c")["key"]}, {"inputs": QUERIES[:20]}

    app = protect(lambda texts: plain(plain.input_kind.rows(texts)), owner.home.path)
    given = [Client(app).post("/invocations", json=sent, headers=headers).json]
    with owner.start("serve", path, *pooling) as server:
        upstream = owner.describe(Suspect(url=server.url, model="model", format=format))
        with owner.start("gateway", "up", "--upstream", upstream) as gateway:
            given.append(requests.post(f"{gateway.url}/invocations", json=sent, headers=headers).json())
    seen = np.array if pooling else lambda scores: log_probabilities(np.array(scores))
    for each in given:
        assert np.allclose(
            seen(each["predictions"]), seen(tinted(tinted.input_kind.rows(QUERIES[:20]))), atol=1e-3
        )
