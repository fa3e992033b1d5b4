"""Small real models of each kind, their data, and a server in this process."""

import re
import warnings
from collections import Counter
from functools import cache
from pydoc_data.topics import topics

import numpy as np
import pandas as pd
from onnx import TensorProto, helper, numpy_helper
from tokenizers import Tokenizer, models, normalizers, pre_tokenizers, processors
from werkzeug.test import Client

from benchmarks import copies
from victim_api.intake.models import Options, read
from victim_api.serving import backends, plain


def saved(folder, model, name="m"):
    (path := folder / f"{name}.onnx").write_bytes(
        model if isinstance(model, bytes) else model.SerializeToString()
    )
    return path


class Served:
    def __init__(self, folder, model, name="m", origins=(), **options):
        self.prepared = own = read(saved(folder, model), Options(**options))
        served = backends.served_model(own.model, own.file, name, 1, own.labels, "scores")
        self.client = Client(plain.app_of(own, served, origins=origins))

    def post(self, path, document):
        reply = self.client.post(path, json=document)
        assert reply.status_code == 200, reply.text
        return reply.json

    def predict(self, **document):
        return self.post("/invocations", document)["predictions"]

    def refuses(self, path="/invocations", **document):
        reply = self.client.post(path, json=document)
        assert 400 <= reply.status_code < 500, reply.text
        return reply.json["error"]

    def relay(self, request, body):
        """For `scripted`."""
        reply = self.client.open(
            request.path, method=request.command, data=body, headers=dict(request.headers)
        )
        return (
            reply.status_code,
            {name: value for name, value in reply.headers if name != "Content-Length"},
            reply.data,
        )


def graph(nodes, inputs, outputs, **weights):
    ends = [[helper.make_tensor_value_info(*each) for each in group] for group in (inputs, outputs)]
    made = [
        helper.make_node(operator, given.split(), [result], **dict(*more))
        for operator, given, result, *more in nodes
    ]
    constants = [numpy_helper.from_array(value, name) for name, value in weights.items()]
    body = helper.make_graph(made, "test", *ends, constants)
    return helper.make_model(body, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)


@cache
def people(count=3000, seed=0):
    """A table of mixed columns with gaps, and a class that depends on them all."""
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "age": random.integers(17, 80, count),
            "hours-per-week": np.where(
                random.random(count) < 0.05, np.nan, random.normal(40, 12, count).round(1)
            ),
            "income": random.lognormal(3, 1, count).round(2),
            "debt": random.gamma(2, 5, count).round(2),
            "region": random.choice(["north", "south", "Île-de-France", "east, far"], count).astype(object),
            "job": random.choice([f"job {at}" for at in range(12)], count).astype(object),
        }
    )
    lean = (
        (frame["age"] - 45) / 20
        + np.log(frame["income"])
        - 3
        - frame["debt"] / 20
        + (frame["region"] == "north")
    )
    lean += frame["job"].str.len() - 5 + (frame["hours-per-week"] > 45) + random.normal(0, 1, count)
    return frame, np.array(["low", "middle", "high"])[np.digitize(lean, [-0.4, 0.9])]


@cache
def pipeline(seed=0):
    from sklearn.linear_model import LogisticRegression

    frame, classes = people(1500, 100 + seed)
    with warnings.catch_warnings(action="ignore"):
        fitted = copies.table_pipeline(frame, LogisticRegression(max_iter=300)).fit(frame, classes)
    return fitted, copies.pipeline_file(fitted, frame)


@cache
def phrases():
    """Runs of words from Python's own manual, which every machine has, and a class for each page."""
    random, found = np.random.default_rng(0), {}
    for at, text in enumerate(dict.fromkeys(topics.values())):
        words = re.findall(r"[A-Za-z]+", text)
        for start in range(0, len(words) - 12, 4):
            found[" ".join(words[start : start + random.integers(5, 13)])] = at % 4
    order = random.permutation(len(found))
    return np.array(list(found))[order].tolist(), np.array(list(found.values()))[order]


@cache
def tokenizer():
    counts = Counter(" ".join(phrases()[0]).lower().split())
    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *(word for word, _ in counts.most_common(600))]
    made = Tokenizer(models.WordPiece({word: at for at, word in enumerate(words)}, unk_token="[UNK]"))
    made.normalizer, made.pre_tokenizer = normalizers.BertNormalizer(), pre_tokenizers.BertPreTokenizer()
    made.post_processor = processors.BertProcessing(("[SEP]", 3), ("[CLS]", 2))
    return made


def token_model(folder, width, seed=0, pooled=True):
    """A random network of tokens, with its tokenizer.json beside it."""
    random, tokens = np.random.default_rng(seed), [TensorProto.INT64, ["n", "tokens"]]
    (folder / "tokenizer.json").write_text(tokenizer().to_str())
    weights = {
        "table": np.float32(random.normal(size=(tokenizer().get_vocab_size(), 32))),
        "dense": np.float32(random.normal(0, 0.25, (32, width))),
        "axis": np.array([1]),
    }
    nodes = [("Gather", "table input_ids", "states")]
    if pooled:
        nodes += [
            ("Cast", "attention_mask", "mask", {"to": TensorProto.FLOAT}),
            ("Einsum", "states mask", "summed", {"equation": "ntd,nt->nd"}),
            ("ReduceSum", "mask axis", "count"),
            ("Div", "summed count", "mean"),
            ("Add", "mean mean", "twice"),
            ("Tanh", "twice", "hidden"),
        ]
    nodes.append(("MatMul", f"{'hidden' if pooled else 'states'} dense", "logits"))
    shape = ["n", width] if pooled else ["n", "tokens", width]
    return graph(
        nodes,
        [("input_ids", *tokens), ("attention_mask", *tokens)],
        [("logits", TensorProto.FLOAT, shape)],
        **weights,
    )
