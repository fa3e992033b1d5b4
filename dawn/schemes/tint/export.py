"""Write a model with its tint inside. Every output is made anew from the tinted scores."""

from collections.abc import Collection

import numpy as np
import onnx
from onnx import helper

from dawn.commitments import ModelCard
from dawn.errors import InvalidInput, one_line
from dawn.graphs import Graph
from dawn.inference import onnx_tables
from dawn.inference.model import Model, answerable
from dawn.inference.notes import Notes
from dawn.inference.sessions import open_session
from dawn.outputs.answers import form_of, log_chances
from dawn.schemes.tint import kinds, serving, tinter

_TRIED = 200  # probes, by which each output is recognised
_SAME = 1e-3  # in probability
_AGREES = 0.8  # of a label with the first class. An SVC's label comes from other scores, and can differ.


def tinted_model(file: bytes, card: ModelCard, kept: bytes, dropped: Collection[str] = ()) -> bytes:
    model, proto = Model.of(file, card), onnx.load_model_from_string(file)
    tint, signs = serving.shared(kept, card, tokenize=model.tokenize)
    design, width, rows = tint.design, card.width, tint.design.probes[:_TRIED]
    rows = rows[answerable(model, rows)]
    graph, floor = Graph.within(proto, "tint"), design.terms.floor
    outputs = [output for output in proto.graph.output if output.name not in dropped]
    if card.output in dropped or len(outputs) + len(set(dropped)) != len(proto.graph.output):
        raise InvalidInput("--drop takes the name of one of the model's outputs, and not that of its scores")
    plain = graph.set_aside(proto.graph, [output.name for output in outputs])

    inputs = list(card.input_kind.tensors)
    validity = card.input_kind.validity(graph, inputs)

    def untinted(name: str) -> str:
        """NaN in a row that the tint could not follow."""
        values = graph.rows(plain[name], width)
        return graph("Mul", graph.floats(values), validity) if validity else values

    scores = untinted(card.output)
    features = tinter.phi(graph, card.input_kind, inputs, scores, design)
    tinting = kinds.of_form(design.terms.form)
    shift = tinting.shift(graph, scores, features, tint.weights(signs), design.terms, width)
    first = graph(
        "ArgMax", tinting.shifted(graph, scores, shift, design.terms.form, floor), axis=1, keepdims=0
    )
    chances = np.exp(design.terms.comparable(model(rows))) if card.labels else np.zeros(0)
    zip_maps = serving.unpack(kept)[1].zip_maps
    for output in outputs:
        name, given = output.name, _run(model, rows, output.name)
        if name != card.output and not card.labels:
            raise InvalidInput(f"the output {one_line(name, 60)} is not tinted: leave it out with --drop")
        if form := design.terms.form if name == card.output else _form(given, chances):
            made = tinting.shifted(graph, untinted(name), shift, form, floor)
        elif (values := _label_values(file, given, chances)) is not None:
            made = graph("Gather", values, first)
        else:
            raise InvalidInput(
                f"the output {one_line(name, 60)} is neither the scores nor the label, and could give the "
                "untinted scores away: leave it out with --drop"
            )
        if name in zip_maps:
            _as_map(graph, made, output, zip_maps[name])
        elif name == card.output and model.notes.single:
            _as_one_number(graph, made, output, model.notes)
        else:
            made = (
                made if given.dtype == object else graph("Cast", made, to=output.type.tensor_type.elem_type)
            )
            graph("Reshape", made, graph("Shape", plain[name]), output=name)

    graph.add_to(proto)
    del proto.graph.output[:]
    proto.graph.output.extend(outputs)
    exported = proto.SerializeToString()
    open_session(exported)  # an old operator set may lack what the features need
    return exported


def _as_one_number(graph: Graph, scores: str, output: onnx.ValueInfoProto, notes: Notes) -> None:
    """As the owner's file gave it."""
    weights = np.array([-1 if notes.single == "logit" else 0, 1], np.float32)
    graph("MatMul", scores, weights if notes.flat else weights[:, None], output=output.name)
    shape: list[str | int] = ["batch"] if notes.flat else ["batch", 1]
    output.type.CopyFrom(helper.make_tensor_type_proto(onnx.TensorProto.FLOAT, shape))


def _run(model: Model, rows: np.ndarray, name: str) -> np.ndarray:
    try:
        return model.run(rows, name)
    except InvalidInput:  # it has no row for each input
        return np.empty((len(rows), 0))


def _form(given: np.ndarray, chances: np.ndarray) -> str | None:
    """If this output holds the same scores."""
    if given.dtype.kind != "f" or given.shape != chances.shape:
        return None
    form = form_of(given)
    return (
        form if np.abs(np.exp(log_chances(given, form == "probabilities")) - chances).max() < _SAME else None
    )


def _label_values(file: bytes, given: np.ndarray, chances: np.ndarray) -> np.ndarray | None:
    """What this output holds for each class, if it is the label."""
    if given.shape[1] != 1:
        return None
    for labels in filter(None, (onnx_tables.class_labels(file), list(map(str, range(chances.shape[1]))))):
        if len(labels) == chances.shape[1] and (given.dtype == object or labels[0].lstrip("-").isdecimal()):
            values = (
                np.array(labels, object)
                if given.dtype == object
                else np.array(list(map(int, labels)), np.int64)
            )
            if (values[chances.argmax(axis=1)] == given[:, 0]).mean() >= _AGREES:
                return values
    return None


def _as_map(graph: Graph, scores: str, output: onnx.ValueInfoProto, keys: list[int] | list[str]) -> None:
    named = isinstance(keys[0], str)
    labels = {"classlabels_strings" if named else "classlabels_int64s": keys}
    graph("ZipMap", scores, output=output.name, domain="ai.onnx.ml", **labels)
    value = helper.make_tensor_type_proto(onnx.TensorProto.FLOAT, None)
    entry = helper.make_map_type_proto(onnx.TensorProto.STRING if named else onnx.TensorProto.INT64, value)
    output.type.CopyFrom(helper.make_sequence_type_proto(entry))
