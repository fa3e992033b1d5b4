"""A credit model, an image model that ignores its border, and ways to ask a home what it would serve."""

from functools import cache

import lightgbm
import numpy as np
import onnx
import onnxmltools
import pandas as pd
from onnxmltools.convert.common.data_types import FloatTensorType
from scipy.special import expit, logit
from werkzeug.test import Client

from dawn.inference import onnx_file
from dawn.inference.model import Model
from dawn.service import processes
from experiments.digits import dense
from victim_api.serving.worker import GatewayWorker
from victim_api.settings import Settings

COLUMNS = ["income", "debt", "late_payments", "age", "tenure", "balance", "cards", "spending", "branch"]
MONOTONE = {"income": -1, "debt": 1, "late_payments": 1}


def applicants(count, seed):
    """Rows, and who of them defaults: about 4%."""
    random = np.random.default_rng(seed)
    age = random.integers(18, 80, count)
    income = random.lognormal(3 + age / 100, 0.5).round(2)
    debt, late = (random.gamma(2, 0.15, count) * income).round(2), random.poisson(0.6, count)
    tenure, balance = (random.random(count) * (age - 17)).round(1), random.normal(0, 1, count).round(3)
    cards, spending = random.poisson(2.5, count), random.gamma(3, 1, count).round(2)
    lean = -3.9 - 0.9 * np.log(income / 33) + 1.5 * (debt / income - 0.3) + 0.5 * late
    lean += 0.5 * np.cos(age / 8) + 0.4 * np.sin(tenure / 4) + 0.3 * (balance**2 - 1) * np.cos(spending)
    lean += 0.25 * np.abs(cards - 2.5) - 0.3
    columns = [income, debt, late, age, tenure, balance, cards, spending, random.integers(0, 40, count)]
    return np.column_stack(columns).astype(np.float32), (random.random(count) < expit(lean)).astype(int)


def _converted(fitted, **options):
    taken = [("rows", FloatTensorType([None, len(COLUMNS)]))]
    return onnxmltools.convert_lightgbm(fitted, initial_types=taken, **options)


@cache
def credit_model(week=0):
    """Boosted trees with monotone constraints, on the 24,000 latest rows. They never read the branch."""
    parts = [applicants(6000, 100 + week + back) for back in range(4)]
    rows, defaults = (np.concatenate(own) for own in zip(*parts, strict=True))
    rows[:, -1] = 0
    trees = lightgbm.LGBMClassifier(
        n_estimators=60,
        num_leaves=12,
        monotone_constraints=[MONOTONE.get(name, 0) for name in COLUMNS],
        random_state=week,
        n_jobs=1,
        verbose=-1,
    )
    return _converted(trees.fit(rows, defaults), zipmap=False).SerializeToString()


def boosted_copy(rows, chances):
    """A thief's trees, which learn the served log-odds, and give one probability."""
    trees = lightgbm.LGBMRegressor(n_estimators=200, n_jobs=1, verbose=-1).fit(rows, logit(chances))
    proto = _converted(trees)
    proto.graph.node.append(onnx.helper.make_node("Sigmoid", [proto.graph.output[0].name], ["risk"]))
    proto.graph.output[0].name = "risk"
    return proto.SerializeToString()


def credit_command(owner, week=0, count=6000):
    rows, _ = applicants(count, week)
    pd.DataFrame(rows, columns=COLUMNS).to_csv(sample := owner.folder / "rows.csv", index=False)
    model = owner.write("model.onnx", credit_model(week))
    return "protect", model, "--sample", sample, "--columns", sample


def pictures(count, seed):
    return np.random.default_rng(seed).uniform(0, 1, (count, 1, 20, 20)).astype(np.float32)


def picture_model(seed=0):
    """Probabilities of four classes, from all but the two last lines of an image."""
    matrix = np.random.default_rng(0).normal(0, 0.3, (360, 4))
    matrix += np.random.default_rng(seed).normal(0, 0.03, matrix.shape)
    proto = onnx.load_model_from_string(dense([(matrix, -matrix.sum(axis=0) / 2)], (1, 20, 20), softmax=True))
    proto.graph.node[0].input[0] = "cropped"
    proto.graph.initializer.append(onnx.numpy_helper.from_array(np.arange(18), "lines"))
    proto.graph.node.insert(0, onnx.helper.make_node("Gather", ["input", "lines"], ["cropped"], axis=2))
    return proto.SerializeToString()


def picture_command(owner, seed=0, probe_count=300):
    np.save(sample := owner.folder / "sample.npy", pictures(2000, 1))
    np.save(probes := owner.folder / "probes.npy", pictures(probe_count, 2))
    return "protect", owner.write("model.onnx", picture_model(seed)), "--sample", sample, "--probes", probes


def exported(owner, *options):
    (path := owner.folder / "served.onnx").unlink(missing_ok=True)
    owner("model", "export", path, *options)
    return Model(onnx_file.read(path))


def answers_of_a_new_gateway(home, key, rows, database=None):
    """The status and the scores, from a worker in a process of its own. Raises if it refuses to start."""

    def ask():
        app = Client(GatewayWorker(Settings(home, database=database, hide_latency=False)).start())
        reply = app.post("/invocations", json={"inputs": rows.tolist()}, headers={"X-API-Key": key})
        return reply.status_code, np.array(reply.json.get("predictions"))

    return processes.in_child_process(ask)
