"""Regressions, a tagger and a reranker, with default settings: `python -m benchmarks.outputs DATA [PART]`.

DATA holds diamonds, flights and banking77. The pretrained models are downloaded. Each suspect is heard by the
judge's own rules, in the simulated court.
"""

import json
import sys
import warnings
from collections.abc import Callable, Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Any

import lightgbm
import numpy as np
import pandas as pd
import torch
import transformers
import xgboost
from huggingface_hub import snapshot_download
from scipy.special import expit
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from attacks.simulated_gateway import SimulatedGateway
from attacks.simulation import SUSPECT, Api, SimulatedCourt
from benchmarks import copies, report
from dawn.inference.model import Model
from dawn.schemes.tint.numbers import cost
from dawn_judge import reading
from dawn_judge.conversion import estimators
from experiments import texts
from experiments.tinted import answering
from victim_api.intake import training_sample

RERANKER, ENCODER = "cross-encoder/ms-marco-MiniLM-L6-v2", "sentence-transformers/all-MiniLM-L6-v2"
QUERIES, SEEDS = 25_000, 3
_FRESH_SEEDS = (3, 4, 5)  # on which a regression's defaults were not chosen
_CANDIDATES = 20  # for each query
Row = dict[str, Any]
Pairs = list[tuple[str, str]]


def _remember_answers(model: Model) -> None:
    """A transformer is slow, and the owner, the judge and we all ask it about the same texts."""
    run, known = model.run, dict[bytes, np.ndarray]()

    def remembering(rows: np.ndarray, output: str) -> np.ndarray:
        keys = list(map(model.input_kind.to_bytes, rows))
        if new := [at for at, key in enumerate(keys) if key not in known]:
            known.update(zip((keys[at] for at in new), run(rows[new], output), strict=True))
        return np.array([known[key] for key in keys])

    model.run = remembering  # type: ignore[method-assign]


class Victim:
    def __init__(
        self, path: Path, sample: Any, truth: Any, seed: int, probes: Any = None, **options: Any
    ) -> None:
        prepared = reading.prepared(path, print, **options)
        self.kind, self._court = prepared.model.input_kind, SimulatedCourt(seed)
        self._party = self._court.register(prepared.file)
        self.model = self._party.model
        if isinstance(self.model, Model) and self.model.tokenize:
            _remember_answers(self.model)
        self.api = SimulatedGateway(self._court, self._party)
        done = self.api.tint(training_sample.read(prepared, sample, truth, None, probes))
        self._probes = done.design.probes
        self.cost = {"strength": done.design.terms.strength} | asdict(done.cost)

    def hear(self, suspect: Api) -> Row:
        self._court.forget_hearings()
        found = self._court.hear(self._party, self.api.tint_claim(SUSPECT), answering(suspect, self._probes))[
            0
        ]
        return {"outcome": found.outcome, "bits": round(found.bits, 1), "probes": found.triggers_shown}


def _table(data: Path, name: str) -> tuple[np.ndarray, np.ndarray]:
    """A diamond's price; and by how many minutes a flight arrives late, once it has left."""
    frame = pd.read_csv(data / name / f"{name}.csv")
    target = "price" if name == "diamonds" else "arr_delay"
    if name == "flights":
        known = [
            "month",
            "day",
            "sched_dep_time",
            "sched_arr_time",
            "dep_delay",
            "distance",
            "carrier",
            "origin",
        ]
        frame = frame[[*known, target]].dropna()
    return pd.get_dummies(frame.drop(columns=target)).to_numpy(np.float32), frame[target].to_numpy(float)


def _learners(seed: int) -> dict[str, Callable[[np.ndarray, np.ndarray], Api]]:
    def boosted(rows: np.ndarray, wanted: np.ndarray) -> Api:
        return (
            xgboost.XGBRegressor(n_estimators=300, learning_rate=0.1, random_state=seed, n_jobs=1)
            .fit(rows, wanted)
            .predict
        )

    def neural(rows: np.ndarray, wanted: np.ndarray) -> Api:
        network = MLPRegressor(hidden_layer_sizes=(128, 128), max_iter=60, tol=0, random_state=seed)
        fitted = make_pipeline(StandardScaler(), network).fit(rows, wanted / wanted.std())
        return lambda asked: fitted.predict(asked) * wanted.std()

    return {"boosted": boosted, "neural": neural}


def regressions(data: Path) -> Iterator[Row]:
    for name, seed in ((name, seed) for name in ("diamonds", "flights") for seed in _FRESH_SEEDS):
        rows, values = _table(data, name)
        trained, sample, asked, tested = np.split(
            np.random.default_rng(seed).permutation(len(rows))[:70_000], np.cumsum([12_000, 12_000, QUERIES])
        )
        model = lightgbm.LGBMRegressor(n_estimators=200, random_state=seed, verbose=-1, n_jobs=1).fit(
            rows[trained], values[trained]
        )
        victim = Victim(estimators.onnx_of(model, rows), rows[sample], values[sample], seed)
        before, after = (
            np.sqrt(np.square(api(rows[tested])[:, 0] - values[tested]).mean())
            for api in (victim.model, victim.api)
        )
        row = {
            "table": name,
            "seed": seed,
            "strength": victim.cost["strength"],
            "rise_of_error": after / before - 1,
        }
        taught = {
            "copy": victim.api(rows[asked])[:, 0],
            "copy of the untinted model": victim.model(rows[asked])[:, 0],
        }
        for learner, train in _learners(seed).items():
            for what, wanted in taught.items():
                row[f"{learner} {what}"] = victim.hear(train(rows[asked], wanted))
        if name == "diamonds":
            logarithms = np.log(taught["copy"].clip(1))
            row["boosted copy of the logarithm"] = victim.hear(
                _learners(seed)["boosted"](rows[asked], logarithms)
            )
        yield row


def tagger(data: Path) -> Iterator[Row]:
    """A question's tags are the commonest words in the name of its intent, such as card and transfer."""
    questions, intents = (np.array(part) for part in texts.banking77(data / "banking77", "train"))
    probes = texts.banking77(data / "banking77", "test")[0]
    words = pd.Series(intents).str.lower().str.get_dummies("_")
    tags = words[words.sum().drop(["by", "not", "or", "up"], errors="ignore").nlargest(12).index].to_numpy()
    for seed in range(SEEDS):
        trained, sample, asked = np.split(np.random.default_rng(seed).permutation(len(tags)), [3000, 5000])
        network = MLPClassifier(
            hidden_layer_sizes=(64,), max_iter=60, learning_rate_init=0.003, random_state=seed
        )
        model = make_pipeline(TfidfVectorizer(), network).fit(questions[trained], tags[trained])
        given = questions[sample].tolist()
        victim = Victim(estimators.onnx_of(model, given), given, tags[sample], seed, probes)
        row: Row = {"seed": seed} | victim.cost
        for what, api in (("copy", victim.api), ("copy of the untinted model", victim.model)):
            chances = api(victim.kind.rows(questions[asked].tolist())).clip(1e-7, 1 - 1e-7)
            copy = SimulatedCourt().model(
                copies.bag_of_words(questions[asked].tolist(), np.log(chances / (1 - chances)), seed)
            )
            row[what] = victim.hear(lambda rows, copy=copy: expit(copy(rows)))  # type: ignore[misc]
        yield row


def _downloaded(name: str) -> Path:
    return Path(snapshot_download(name, allow_patterns=["*.json", "model.safetensors", "vocab.txt"]))


def _student(pairs: Pairs, logits: np.ndarray) -> Callable[[Pairs], np.ndarray]:
    """The first two layers of an encoder that was not trained to rank, tuned for two epochs."""
    torch.manual_seed(0)
    torch.set_flush_denormal(True)
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder := _downloaded(ENCODER))
    sizes: dict[str, Any] = {
        "num_labels": 1,
        "num_hidden_layers": 2,
        "hidden_dropout_prob": 0,
        "attention_probs_dropout_prob": 0,
    }
    model = transformers.AutoModelForSequenceClassification.from_pretrained(folder, **sizes)

    def batches(given: Pairs, size: int) -> list[np.ndarray]:
        return np.array_split(
            np.argsort([len(first + second) for first, second in given]), -(-len(given) // size)
        )

    def scores(given: Pairs, chosen: np.ndarray) -> torch.Tensor:
        fed = tokenizer(
            *map(list, zip(*(given[at] for at in chosen), strict=True)), padding=True, return_tensors="pt"
        )
        return model(**fed).logits[:, 0]

    parts, wanted = batches(pairs, 64), torch.tensor((logits - logits.mean()) / logits.std())
    optimiser = torch.optim.AdamW(model.parameters(), fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 5e-4, 2 * len(parts), pct_start=0.1)
    for at in torch.cat([torch.randperm(len(parts)) for _ in range(2)]).tolist():
        optimiser.zero_grad()
        (scores(pairs, parts[at]) - wanted[parts[at]]).square().mean().backward()
        optimiser.step()
        schedule.step()

    @torch.inference_mode()
    def predict(given: Pairs) -> np.ndarray:
        found = np.empty(len(given))
        for chosen in batches(given, 128):
            found[chosen] = scores(given, chosen).numpy()
        return found * logits.std() + logits.mean()

    return predict


def reranker(data: Path) -> Iterator[Row]:
    """It reorders the questions that TF-IDF finds for a question. Those of the same intent are relevant."""
    questions, intents = (np.array(part) for part in texts.banking77(data / "banking77", "train"))
    vectors, order = (
        TfidfVectorizer().fit_transform(questions),
        np.random.default_rng(1).permutation(len(intents)),
    )

    def retrieved(queries: np.ndarray, count: int = _CANDIDATES) -> tuple[Pairs, np.ndarray]:
        likeness = (vectors[queries] @ vectors.T).toarray()
        likeness[np.arange(len(queries)), queries] = -1
        first, second = np.repeat(queries, count), np.argsort(-likeness)[:, :count].ravel()
        return list(zip(questions[first].tolist(), questions[second].tolist(), strict=True)), intents[
            first
        ] == intents[second]

    sample, probes, asked = (order[:500], order[500:4500], order[4500:9500])
    victim = Victim(_downloaded(RERANKER), *(judged := retrieved(sample)), 1, retrieved(probes, 2)[0])
    every = victim.kind.rows([{"text": first, "text_pair": second} for first, second in judged[0]])
    truth = np.array(list(zip(np.repeat(sample, _CANDIDATES), judged[1], strict=True)), cost.JUDGED)
    on_all = asdict(cost.of_rankings(victim.model(every)[:, 0], victim.api(every)[:, 0], truth))
    rows = victim.kind.rows(
        [{"text": first, "text_pair": second} for first, second in retrieved(asked, 5)[0]]
    )

    def pairs_of(given: np.ndarray) -> Pairs:
        return [(pair["text"], pair["text_pair"]) for pair in victim.kind.as_sent(given)]

    student = _student(pairs_of(rows), victim.api(rows)[:, 0])
    yield on_all | {"distilled copy": victim.hear(lambda given: expit(student(pairs_of(given))))}


PARTS = {"regressions": regressions, "tagger": tagger, "reranker": reranker}

if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for part in sys.argv[2:] or PARTS:
        results = []
        for result in PARTS[part](Path(sys.argv[1])):
            print(json.dumps(result), flush=True)
            results.append(result)
        report.save(f"outputs-{part}", {"rows": results})
