"""An owner's ONNX file, made ready to be registered or served, and checked against its own label output."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from hashlib import sha3_256
from pathlib import Path
from typing import Any

import numpy as np
import onnx

from dawn import limits, outputs
from dawn.errors import InvalidInput, one_line
from dawn.inference import heads, notes, onnx_file, onnx_tables, signature, tokens
from dawn.inference.model import Model, Runner
from dawn.inference.notes import Notes
from dawn.inputs import pixels
from dawn.inputs.spec import InputSpec, Scale
from dawn.outputs import labels as label_maps
from dawn.outputs.kind import OutputSpec
from dawn.service import files
from victim_api.intake import label_files, numbers, scores, sentence_folder

_TRIED = 200  # examples, on which a label output is compared with the scores
_TIE = 1e-5


@dataclass(frozen=True)
class Options:
    """What a file may leave open."""

    labels: Path | Sequence[str] | None = None
    output: str | None = None
    shape: Sequence[int] | None = None
    scale: Scale | None = None
    columns: Sequence[str] | None = None
    tokenizer: Path | None = None
    embedding: heads.Pooling | None = None
    kind: numbers.Kind | None = None


@dataclass(frozen=True)
class Prepared:
    path: Path
    source: str  # the digest of the owner's own file
    file: bytes
    model: Model
    labels: list[str]  # of its classes, if it has any

    @property
    def described(self) -> dict[str, Any]:
        """Those fields of its card."""
        return {
            "file": sha3_256(self.file).hexdigest(),
            "input": self.model.input,
            "output": self.model.output,
            "labels": self.labels,
            "answers": self.model.answers,
        }


def read(path: Path, options: Options, threads: int = 1) -> Prepared:
    own = onnx_file.read(path)
    folder = _folder_of(own, path, options)
    file, output = _with_head(_with_notes(own, folder, options), folder, options)
    onnx_file.check_self_contained(file)
    model = Model(file, output, options.shape, options.scale, threads)
    if options.columns:
        spec = InputSpec.parse(model.input.model_dump() | {"names": options.columns}, "--columns")
        model = Model(file, output, threads=threads, spec=spec)
    if model.output_kind.is_embedding and (
        options.labels is not None or options.kind or model.classes > limits.EMBEDDING_WIDTH
    ):
        raise InvalidInput(
            f"an embedding has no labels or --kind, and at most {limits.EMBEDDING_WIDTH} dimensions"
        )
    _require_applied(model, options)
    _require_known_padding(model, file)
    scores.refuse_tags(model, onnx_file.parse(file).graph)
    labels = _labels(model, file, options.labels) if model.output_kind.has_labels else []
    return Prepared(path, sha3_256(own).hexdigest(), file, model, labels)


def with_tokenizer(file: bytes, path: Path) -> bytes:
    """With the tokenizer.json that lies beside it, if it takes tokens."""
    return _with_notes(file, _folder_of(file, path, Options()), Options())


def label_values(model: Model, file: bytes) -> list[Any]:
    """What its label output holds for each class."""
    own = onnx_tables.class_labels(file) if model.label_output else None
    if not own or len(own) != model.classes:
        return list(range(model.classes))
    return (
        own
        if model.text_labels or not all(label.lstrip("-").isdecimal() for label in own)
        else list(map(int, own))
    )


def own_classes(model: Model, values: list[Any], rows: np.ndarray) -> np.ndarray:
    """Those that its label output names. -1 is none of them."""
    assert model.label_output is not None
    given, places = model.run(rows, model.label_output), {value: at for at, value in enumerate(values)}
    return np.array([places.get(value, -1) for value in given[:, 0].tolist()])


def contradiction(model: Model, file: bytes, sample: np.ndarray | None = None) -> str | None:
    """Why its label output is not always its best score, as every scheme needs."""
    if model.label_output is None:
        return None
    voter = onnx_tables.label_source(onnx_file.parse(file).graph)
    if voter and voter.op_type == "SVMClassifier" and onnx_tables.attributes(voter).get("prob_a"):
        return (
            "an SVC with probability=True names one class and may give another the highest probability: "
            "export it without probabilities, or inside CalibratedClassifierCV"
        )
    values, kind, wrong, tried = label_values(model, file), model.input_kind, 0, 0
    small = kind.row_bytes > 8 * limits.KIB  # a large input is a slow model's
    batches = [kind.examples(8 if small else _TRIED, largest) for largest in (3, 300)]
    for rows in batches + ([] if sample is None else [sample]):
        with suppress(InvalidInput):  # a made-up row may be one that it refuses
            given, named = model(rows), own_classes(model, values, rows)
            behind = given.max(axis=1) - given[np.arange(len(rows)), named]
            wrong, tried = wrong + int(((named < 0) | (behind > _TIE)).sum()), tried + len(rows)
    if not wrong:
        return None
    return (
        f"the output {one_line(model.label_output, 60)} does not name the class with the best score in "
        f"{one_line(model.output, 60)}, on {wrong} of {tried} inputs: name the right scores with "
        "--output, or export the model without that label"
    )


def _require_applied(model: Model, options: Options) -> None:
    if options.scale and not (model.input_kind.is_tensor and pixels.layout_of(model.input.shape)):
        raise InvalidInput("--scale cannot be applied, since the model's input is not an image")
    if options.shape and model.input.columns:
        raise InvalidInput("--shape cannot be applied, since the model takes named columns")


def _require_known_padding(model: Model, file: bytes) -> None:
    """A model of a fixed number of tokens must be padded, and GPT-2's kind reads the token that pads it."""
    tokenize = model.tokenize
    if tokenize is None or tokenize.names_padding or not _fixed_length(onnx_file.parse(file)):
        return
    rows = (
        model.input_kind.odd_examples(1)[-1]
        if model.input.pairs
        else model.input_kind.rows(["a", "no thanks"])
    )
    usual, tokenize.pad_id = model(rows), 1
    other, tokenize.pad_id = model(rows), 0
    if not np.allclose(usual, other, atol=1e-4 * np.abs(usual).max()):
        raise InvalidInput(
            "the model's answer depends on the token that pads a text, and its tokenizer.json names none: "
            "save the tokenizer after enable_padding(pad_id=...)"
        )


def _folder_of(file: bytes, path: Path, options: Options) -> Path | None:
    """The folder with the tokenizer.json of a model of tokens, whose other files then describe it too."""
    if options.tokenizer:
        return options.tokenizer.absolute().parent
    proto = onnx_file.parse(file)
    has_notes = any(entry.key == notes.KEY for entry in proto.metadata_props)
    if has_notes or signature.TOKEN_INPUTS[0] not in {tensor.name for tensor in proto.graph.input}:
        return None
    near = path.absolute().parents[:2]  # as on Hugging Face
    return next((folder for folder in near if (folder / "tokenizer.json").exists()), None)


def _with_notes(file: bytes, folder: Path | None, options: Options) -> bytes:
    if not (folder or options.embedding):
        return file
    proto, described = onnx_file.parse(file), None
    if folder:
        described = files.read_text(options.tokenizer or folder / "tokenizer.json", limits.MODEL_BYTES)
        if longest := sentence_folder.longest_text(folder):
            described = tokens.cut_at(described, min(longest, _fixed_length(proto) or longest))
    kind = "relevance" if folder and sentence_folder.is_reranker(folder) and not options.labels else None
    notes.add(proto, Notes(tokenizer=described, embedding=True if options.embedding else None, kind=kind))
    return proto.SerializeToString(deterministic=True)


def _fixed_length(proto: onnx.ModelProto) -> int:
    """0 if the model takes any number of tokens."""
    return max(
        (side.dim_value for tensor in proto.graph.input for side in tensor.type.tensor_type.shape.dim[1:2]),
        default=0,
    )


def _with_embedding(proto: onnx.ModelProto, runner: Runner, folder: Path | None, options: Options) -> None:
    """With the steps that a sentence-transformers folder lists after the file's own."""
    assert options.embedding is not None
    recipe = sentence_folder.recipe(folder) if folder else None
    if folder and recipe and options.embedding != "none":
        sentence_folder.require_steps(folder, recipe, ["Normalize"])
        if recipe.pooling != {"first": "cls"}.get(options.embedding, options.embedding):
            raise InvalidInput(
                f"{folder} pools by {recipe.pooling}, and not as --embedding {options.embedding} does"
            )
    normalises, width = (recipe.normalises, recipe.width) if recipe else (False, None)
    heads.with_embedding(proto, runner, options.output, options.embedding, normalises, width)
    if recipe and recipe.prompts:
        notes.add(proto, Notes(prompts=recipe.prompts, prompt=recipe.prompt))


def _with_head(file: bytes, folder: Path | None, options: Options) -> tuple[bytes, str | None]:
    proto, runner = onnx_file.parse(file), Runner(file, options.shape, options.scale)
    if options.embedding:
        _with_embedding(proto, runner, folder, options)
        return proto.SerializeToString(deterministic=True), None
    kind = options.kind or runner.notes.output_kind
    if kind == "classes" and not (options.kind or (runner.tokenize and runner.notes.labels)):
        kind = numbers.shown_by_graph(proto.graph, runner, options.output, options.labels is not None) or kind
    if outputs.of(OutputSpec(kind=kind)).are_numbers and not runner.output_kind.is_embedding:
        width = runner.first_row(runner.choose(options.output)).size
        names = None if options.labels is None else label_maps.distinct(_given_labels(options.labels, width))
        numbers.note(proto, options.output, runner, kind, names)
        return proto.SerializeToString(deterministic=True), options.output
    if runner.output_kind.are_numbers:
        raise InvalidInput(f"--kind classes cannot be applied, since the model gives {runner.notes.kind}")
    if not runner.output_kind.has_labels:
        return file, options.output
    if runner.tokenize and runner.first_row(runner.choose(options.output)).ndim > 2:
        raise InvalidInput(
            "the model gives a vector for each token: for embeddings, give --embedding mean or first"
        )
    changed = heads.with_scores(proto, runner, options.output, options.labels is not None)
    return proto.SerializeToString(deterministic=True) if changed else file, options.output


def _given_labels(given: Path | Sequence[str], count: int) -> list[str]:
    return label_files.read(given, count) if isinstance(given, Path) else list(map(str, given))


def _labels(model: Model, file: bytes, given: Path | Sequence[str] | None) -> list[str]:
    """Those that are given, or else the model's own, or else the numbers."""
    own = model.notes.labels or onnx_tables.class_labels(file)
    if given is not None:
        own = _given_labels(given, model.classes)
        if len(own) != model.classes:
            raise InvalidInput(f"there are {len(own)} labels, and the model has {model.classes} classes")
    if not own or len(own) != model.classes:
        return list(map(str, range(model.classes)))
    if (
        given is not None
        and model.text_labels
        and own != (held := label_values(model, file))
        and set(own) == set(held)
    ):
        raise InvalidInput("those are the model's own labels in another order: leave --labels out")
    return label_maps.distinct(own)
