"""From `dawn protect` to a verdict over HTTP, for each kind: `python -m benchmarks.kinds DATA [PART]`.

DATA holds adult, banking77, clinc150 and natural-pool.npz. The pretrained models are downloaded.
"""

import csv
import json
import pickle
import subprocess
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import openai
import pandas as pd
import requests
from PIL import Image
from sklearn.ensemble import GradientBoostingClassifier
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.neural_network import MLPClassifier, MLPRegressor

from benchmarks import copies, report
from benchmarks.rig import Rig, rig
from benchmarks.scaling import timed
from dawn.graphs import Graph
from dawn.inference import notes
from dawn.inference.model import Model
from dawn.inference.notes import Notes
from dawn.schemes.tint.embedding import cost
from dawn.service.home import Home
from dawn_judge.conversion import folders
from experiments import services, texts
from tests import peer_servers
from victim_api import judge_client

MINILM = "sentence-transformers/all-MiniLM-L6-v2"
_ADULT = (
    "age workclass fnlwgt education education-num marital-status occupation relationship race sex "
    "capital-gain capital-loss hours-per-week native-country income"
)
_BATCH = 128


class Owner:
    def __init__(self, stand: Rig, model: Path, *options: object) -> None:
        self._stand, self.home = stand, Home(stand.folder / "owner")
        judge_client.join(self.home, stand.court.judge)
        done, used = timed(self.home, "protect", model, *options)
        self._dawn("pay", 10**7)  # for more cases than the judge hears for free
        self.name, self.results = (
            done["name"],
            {"protect": {"strength": done["strength"]} | done["cost"] | used},
        )

    def serve(self, *options: object) -> None:
        self.key = self._dawn("client", "add", "thief")["key"]
        self.url = self._stand.start(self.home, "gateway", "up", "--workers", 1, *options).url

    def post(self, path: str, document: Any) -> Any:
        reply = requests.post(self.url + path, json=document, headers={"X-API-Key": self.key}, timeout=300)
        reply.raise_for_status()
        return reply.json()

    def claim(self, name: str, file: bytes, format: str, **more: object) -> None:
        (path := self._stand.folder / "suspect.onnx").write_bytes(file)
        with services.started(self._stand.folder / "suspect", "serve", path, "--workers", 1) as suspect:
            fields = {"url": suspect.url, "format": format, "model": "suspect", "requests_per_second": 1000}
            (toml := path.with_suffix(".toml")).write_text(
                "".join(f"{key} = {json.dumps(value)}\n" for key, value in fields.items())
            )
            found = self._dawn("claim", "--suspect", toml)
        self.results[name] = {key: found[key] for key in ("outcome", "bits", "queries", "effect")} | more
        print(name, self.results[name], flush=True)

    def _dawn(self, *arguments: object) -> Any:
        command = [*services.DAWN, *map(str, arguments), "--home", str(self.home.path), "--json"]
        return json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)


def _sample(stand: Rig, rows: Sequence[str], classes: Sequence[str]) -> tuple[object, ...]:
    with (path := stand.folder / "sample.csv").open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([("text", "class"), *zip(rows, classes, strict=True)])
    return "--sample", path, "--probes", path, "--truth-column", "class"


def _in_batches(ask: Callable[[Any], Any], rows: Any) -> np.ndarray:
    return np.concatenate([ask(rows[at : at + _BATCH]) for at in range(0, len(rows), _BATCH)])


def _run(file: bytes, rows: list[str]) -> np.ndarray:
    return (model := Model(file))(model.input_kind.rows(rows))


def _with_layer(file: bytes, matrix: np.ndarray, bias: np.ndarray | float, noted: Notes) -> bytes:
    proto = onnx.load_model_from_string(file)
    graph, (output,) = Graph.within(proto, "layer"), proto.graph.output
    plain = graph.set_aside(proto.graph, [output.name])[output.name]
    graph(
        "Add",
        graph("MatMul", plain, matrix.astype(np.float32)),
        np.array(bias, np.float32),
        output=output.name,
    )
    output.type.tensor_type.shape.dim[1].dim_value = matrix.shape[1]
    graph.add_to(proto)
    notes.add(proto, noted)
    return proto.SerializeToString()


def adult(stand: Rig, data: Path) -> dict[str, Any]:
    """Boosted trees in a pipeline, behind MLflow and then the gateway. The thief trains a network."""
    read = {"names": _ADULT.split(), "skipinitialspace": True, "comment": "|"}
    train, test = (pd.read_csv(data / "adult" / name, **read) for name in ("adult.data", "adult.test"))
    rows, classes = train.drop(columns="income"), train["income"]
    test.assign(income=test["income"].str.rstrip(".")).to_csv(
        sample := stand.folder / "sample.csv", index=False
    )
    victim = copies.table_pipeline(rows, GradientBoostingClassifier(random_state=0)).fit(rows, classes)
    (file := stand.folder / "adult.onnx").write_bytes(copies.pipeline_file(victim, rows))
    (kept := stand.folder / "adult.pickle").write_bytes(pickle.dumps((victim, rows[:50].to_dict("list"))))
    owner = Owner(stand, file, "--sample", sample, "--truth-column", "income", "--columns", ",".join(rows))
    with peer_servers.mlflow(kept) as url:
        (upstream := stand.folder / "upstream.toml").write_text(f'url = "{url}/invocations"\n')
        owner.serve("--upstream", upstream)
        asked = rows[:25_000]
        chances = _in_batches(
            lambda part: owner.post("/invocations", {"dataframe_split": part.to_dict("split", index=False)})[
                "predictions"
            ]["output_probability"],
            asked,
        )
    logs, network = np.log(chances), {"hidden_layer_sizes": (256, 64), "max_iter": 25, "random_state": 1}
    copy = copies.table_pipeline(rows, MLPRegressor(**network)).fit(
        asked, logs - logs.mean(axis=1, keepdims=True)
    )
    owner.claim("copy", copies.pipeline_file(copy, rows, 2), "mlflow")
    innocent = copies.table_pipeline(rows, MLPClassifier(**network)).fit(rows, classes == ">50K")
    owner.claim("innocent", copies.pipeline_file(innocent, rows), "mlflow")
    return owner.results


def _steal_classes(
    owner: Owner, queries: list[str], labelled: texts.Labelled, labels: list[str], test: texts.Labelled
) -> None:
    def ask(part: list[str]) -> list[list[float]]:
        given = (
            {number["label"]: number["score"] for number in row} for row in owner.post("/", {"inputs": part})
        )
        return [[row[name] for name in labels] for row in given]

    owner.serve()
    logs = np.log(_in_batches(ask, queries) + 1e-6)
    truth = 6.0 * (np.array(labelled[1])[:, None] == np.unique(labelled[1]))
    for name, rows, wanted in (("copy", queries, logs), ("innocent", labelled[0], truth)):
        proto = onnx.load_model_from_string(
            copies.bag_of_words(rows, wanted - wanted.mean(axis=1, keepdims=True), 1)
        )
        notes.add(proto, Notes(labels=labels))
        best = _run(file := proto.SerializeToString(), test[0]).argmax(axis=1)
        owner.claim(name, file, "huggingface", accuracy=float((np.unique(test[1])[best] == test[1]).mean()))


def banking77(stand: Rig, data: Path) -> dict[str, Any]:
    """MiniLM with a linear head. The thief trains a bag of words."""
    train, test = (texts.banking77(data / "banking77", part) for part in ("train", "test"))
    encoder = folders.onnx_of(texts.downloaded(MINILM)).read_bytes()
    head = LogisticRegression(C=20, max_iter=300).fit(_run(encoder, train[0][::2]), train[1][::2])
    noted = Notes(embedding=False, labels=head.classes_.tolist())
    (file := stand.folder / "intents.onnx").write_bytes(
        _with_layer(encoder, head.coef_.T, head.intercept_, noted)
    )
    owner = Owner(stand, file, *_sample(stand, *test))
    _steal_classes(owner, train[0], train, head.classes_.tolist(), test)
    return owner.results


def minilm(stand: Rig, data: Path) -> dict[str, Any]:
    """Asked through OpenAI's client."""
    train, test = (texts.banking77(data / "banking77", part) for part in ("train", "test"))
    owner, random = Owner(stand, texts.downloaded(MINILM), *_sample(stand, *test)), np.random.default_rng(0)
    owner.serve()
    client = openai.OpenAI(base_url=f"{owner.url}/v1", api_key=owner.key)

    def ask(part: list[str]) -> list[list[float]]:
        return [entry.embedding for entry in client.embeddings.create(model=owner.name, input=part).data]

    asked, answers = train[0], _in_batches(ask, train[0])
    plain = _run(folders.onnx_of(texts.downloaded(MINILM)).read_bytes(), test[0])
    served, truth = _in_batches(ask, test[0]), np.unique(test[1], return_inverse=True)[1]
    owner.results["whole test set"] = vars(cost.of(plain, served, truth))

    def claim(name: str, file: bytes) -> None:
        own = _run(file, test[0])
        owner.claim(name, file, "openai", accuracy=cost.of(own, own, truth).accuracy_after)

    def bag(rows: list[str], wanted: np.ndarray) -> bytes:
        return copies.bag_of_words(rows, wanted, 1, embedding=True, epochs=8)

    claim("copy", copy := bag(asked, answers))
    rotation = np.linalg.qr(random.normal(size=(384, 384)))[0]
    claim("rotated", _with_layer(copy, rotation, 0, Notes()))
    claim("rotated and cut to 128", _with_layer(copy, rotation[:, :128], 0, Notes()))
    others = random.permutation(texts.clinc150(data / "clinc150"))[:10_000].tolist()
    claim("queries from CLINC150", bag(others, _in_batches(ask, others)))
    reworded = [
        " ".join(random.permutation([word for word in text.split() if random.random() > 0.2] or [text]))
        for text in asked
    ]
    claim("reworded queries", bag(asked, _in_batches(ask, reworded)))
    alike = (single := answers.astype(np.float32)) @ single.T
    claim("averaged over paraphrases", bag(asked, answers[np.argpartition(-alike, 5)[:, :5]].mean(axis=1)))

    other = folders.onnx_of(texts.downloaded("intfloat/e5-small-v2")).read_bytes()
    head = Ridge(0.01).fit(_run(other, asked[::2]), answers[::2])
    owner.claim("e5 with a linear head", _with_layer(other, head.coef_.T, head.intercept_, Notes()), "openai")
    owner.claim("innocent: e5", other, "openai")
    return owner.results


def resnet50(stand: Rig, data: Path) -> dict[str, Any]:
    """One command, from the folder, with 2,000 small natural images."""
    (images := stand.folder / "images").mkdir()
    for at, image in enumerate(np.load(data / "natural-pool.npz")["x_train"][:2000]):
        Image.fromarray(image).save(images / f"{at}.png")
    owner = Owner(stand, texts.downloaded("microsoft/resnet-50"), "--sample", images, "--probes", images)
    owner.serve()
    reply = requests.post(
        owner.url, (images / "0.png").read_bytes(), headers={"X-API-Key": owner.key}, timeout=300
    )
    return owner.results | {"answer": reply.json()}


if __name__ == "__main__":
    parts = {case.__name__: case for case in (adult, banking77, minilm, resnet50)}
    for name in sys.argv[2:] or parts:
        with rig() as stand:
            report.save(f"kinds_{name}", parts[name](stand, Path(sys.argv[1])))
