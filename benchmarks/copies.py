"""Models of tables and of text in the forms that their libraries export: victims, copies and innocents."""

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
import onnx
from skl2onnx import convert_sklearn
from skl2onnx.common.data_types import FloatTensorType, Int64TensorType, StringTensorType
from sklearn.compose import ColumnTransformer
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.impute import SimpleImputer
from sklearn.neural_network import MLPRegressor
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler, normalize

from dawn.graphs import Graph
from dawn.inference import notes
from dawn.inference.notes import Notes

_WORD = r"[A-Za-z0-9]+"


def table_pipeline(frame: Any, last: Any) -> Pipeline:
    """Numbers imputed and scaled, and categories one-hot."""
    real, whole = ([name for name in frame if frame[name].dtype.kind == kind] for kind in "fi")
    steps = [
        ("real", make_pipeline(SimpleImputer(), StandardScaler()), real),
        ("whole", StandardScaler(), whole),
        (
            "texts",
            OneHotEncoder(handle_unknown="ignore", sparse_output=False),
            [name for name in frame if name not in real + whole],
        ),
    ]
    return make_pipeline(ColumnTransformer([step for step in steps if step[2]]), last)


def pipeline_file(fitted: Pipeline, frame: Any, width: int | None = None) -> bytes:
    """With one input for each column. A regression has the `width` of its targets."""
    types = {"f": FloatTensorType, "i": Int64TensorType}
    taken = [(name, types.get(frame[name].dtype.kind, StringTensorType)([None, 1])) for name in frame]
    given = [("logits", FloatTensorType([None, width]))] if width else None
    return convert_sklearn(fitted, initial_types=taken, final_types=given).SerializeToString()


def bag_of_words(
    texts: Sequence[str],
    wanted: np.ndarray,
    seed: int,
    embedding: bool = False,
    hidden: int = 256,
    epochs: int = 20,
) -> bytes:
    """A network that takes strings, reads which words they hold, and learns these logits or embeddings."""
    words = CountVectorizer(lowercase=False, token_pattern=_WORD, binary=True, min_df=2, max_features=4000)
    bags, spread = normalize(words.fit_transform(texts).astype(np.float32)), wanted.std()
    network = MLPRegressor(
        hidden_layer_sizes=(hidden,), learning_rate_init=0.003, max_iter=epochs, random_state=seed
    )
    with warnings.catch_warnings(action="ignore"):
        network.fit(bags, np.float32(wanted / spread))

    graph, known = Graph(), words.get_feature_names_out().tolist()
    split: dict[str, Any] = {"mark": 1, "mincharnum": 1, "pad_value": " ", "tokenexp": _WORD}
    found = graph("Tokenizer", "text", domain="com.microsoft", **split)
    counted: dict[str, Any] = {
        "mode": "TF",
        "min_gram_length": 1,
        "max_gram_length": 1,
        "max_skip_count": 0,
        "ngram_counts": [0],
    }
    bag = graph(
        "Sign",
        graph("TfIdfVectorizer", found, pool_strings=known, ngram_indexes=range(len(known)), **counted),
    )
    values = graph("Div", bag, graph("Sqrt", graph("Max", graph.across("ReduceSum", bag), 1.0)))
    values = graph("Relu", graph("Gemm", values, network.coefs_[0], network.intercepts_[0]))
    graph(
        "Gemm",
        values,
        *(np.array(spread * arrays[1], np.float32) for arrays in (network.coefs_, network.intercepts_)),
        output="logits",
    )
    proto = onnx.load_model_from_string(graph.file({"text": np.dtype(object)}, ["logits"]))
    proto.graph.input[0].type.CopyFrom(onnx.helper.make_tensor_type_proto(onnx.TensorProto.STRING, ["n"]))
    proto.graph.output[0].type.CopyFrom(
        onnx.helper.make_tensor_type_proto(onnx.TensorProto.FLOAT, ["n", wanted.shape[1]])
    )
    if embedding:
        notes.add(proto, Notes(embedding=True))
    return proto.SerializeToString()
