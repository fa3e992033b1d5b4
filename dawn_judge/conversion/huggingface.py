"""Convert a Hugging Face folder to one ONNX file with its labels, pooling and preprocessing.

Only the library's own architectures are built, from safetensors, so nothing in the folder runs as code.
"""

import inspect
import io
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import safetensors.torch
import torch
import transformers
from PIL import Image

from dawn import limits
from dawn.errors import InvalidInput, one_line
from dawn.graphs import Graph
from dawn.inference import notes
from dawn.inference.model import Runner
from dawn.inference.notes import Notes
from dawn.inputs import pixels
from dawn.inputs.spec import Resize
from dawn_judge.conversion.pytorch import exported
from victim_api.intake import sentence_folder
from victim_api.intake.sentence_folder import Recipe

_SAFELY: dict[str, Any] = {"local_files_only": True, "trust_remote_code": False}
_PROBLEMS = {"multi_label_classification": "tags", "regression": "numbers"}
_ACTIVATIONS = ("Identity", "Tanh", "ReLU", "GELU", "Sigmoid", "SiLU")
_TYPES = "token_type_ids"
_TEXTS = [
    "Why was my card refused?",
    "ok",
    "Ça coûte 12 €.  A Longer one, with <marks> & spaces. " * 3,
    "word " * 700,
]


def convert(folder: Path) -> bytes:
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    if any("auto_map" in sentence_folder.settings(path) for path in folder.glob("*config.json")):
        raise InvalidInput(f"{folder} needs code of its own, which is never run: export it to ONNX yourself")
    config = sentence_folder.settings(folder / "config.json")
    kinds = " ".join(map(str, config.get("architectures") or ()))
    try:
        if recipe := sentence_folder.recipe(folder):
            return _embedder(folder, recipe)
        if "ForSequenceClassification" in kinds:
            return _text_classifier(folder)
        if "ForImageClassification" in kinds:
            return _image_classifier(folder)
    except (OSError, ValueError, LookupError, TypeError, RuntimeError, ImportError) as error:
        raise InvalidInput(f"{folder} cannot be converted: {one_line(error)}") from None
    raise InvalidInput(
        f"{folder} holds {one_line(kinds, 80) or 'no architecture'}, but must hold a classifier of text "
        "or images, a reranker, or a sentence-transformers model with its modules.json"
    )


def _loaded(kind: Any, folder: Path) -> Any:
    # Any other attention could be a kernel that the configuration names, and the library fetches.
    options = {"use_safetensors": True, "attn_implementation": "eager", "dtype": torch.float32}
    module, report = kind.from_pretrained(folder, output_loading_info=True, **options, **_SAFELY)
    if lacking := sorted(
        name for name in report["missing_keys"] if "pooler" not in name or kind is not transformers.AutoModel
    ):
        raise InvalidInput(f"{folder} lacks the weights {one_line(lacking[0], 80)}, which would be random")
    return module.eval()


def _labels(module: Any) -> list[str]:
    return [str(module.config.id2label[at]) for at in range(module.config.num_labels)]


def _answers(folder: Path, module: Any) -> Notes:
    """One output of no stated kind is left for the owner to name."""
    if sentence_folder.is_reranker(folder):
        return Notes(kind="relevance")
    kind = _PROBLEMS.get(module.config.problem_type)
    return Notes(kind=kind, labels=_labels(module) if kind or module.config.num_labels > 1 else None)


def _noted(file: bytes, noted: Notes) -> bytes:
    proto = onnx.load_model_from_string(file)
    notes.add(proto, noted)
    return proto.SerializeToString(deterministic=True)


def _check(ours: np.ndarray, theirs: torch.Tensor) -> None:
    if not np.allclose(ours, theirs.numpy(), atol=2e-3 * max(1e-3, float(theirs.abs().max()))):
        raise InvalidInput("the converted model does not give the original's answers")


class _Dense(torch.nn.Module):
    def __init__(self, folder: Path) -> None:
        super().__init__()
        config = sentence_folder.settings(folder / "config.json")
        library, _, activation = config.get("activation_function", "torch.nn.Tanh").rpartition(".")
        is_elsewhere = {config.get(f"module_{end}_name") for end in ("input", "output")} - {
            None,
            "sentence_embedding",
        }
        if (
            not library.startswith("torch.nn")
            or activation not in _ACTIVATIONS
            or config.get("use_residual")
            or is_elsewhere
        ):
            raise InvalidInput(f"{folder} is no plain Dense step with one of {', '.join(_ACTIVATIONS)}")
        self.linear = torch.nn.Linear(config["in_features"], config["out_features"], config.get("bias", True))
        self.activation = getattr(torch.nn, activation)()
        self.load_state_dict(safetensors.torch.load_file(folder / "model.safetensors"))

    def forward(self, vectors: torch.Tensor) -> torch.Tensor:
        return self.activation(self.linear(vectors))


class _Normalize(torch.nn.Module):
    def forward(self, vectors: torch.Tensor) -> torch.Tensor:
        return torch.nn.functional.normalize(vectors)


class _OfTokens(torch.nn.Module):
    def __init__(self, module: Any, recipe: Recipe | None = None) -> None:
        """Without a recipe it is a classifier."""
        super().__init__()
        self.module, self.recipe = module, recipe
        steps = (
            _Dense(path) if name == "Dense" else _Normalize()
            for name, path in (recipe.steps if recipe else ())
        )
        self.steps = torch.nn.Sequential(*steps)

    def forward(
        self,
        input_ids: torch.Tensor,
        attention_mask: torch.Tensor,
        token_type_ids: torch.Tensor | None = None,
    ) -> torch.Tensor:
        types = {} if token_type_ids is None else {_TYPES: token_type_ids}
        given, recipe = self.module(input_ids=input_ids, attention_mask=attention_mask, **types), self.recipe
        if recipe is None:
            return given.logits
        states, mask = given.last_hidden_state, attention_mask[..., None].float()
        if recipe.pooling == "mean":
            vectors = (states * mask).sum(1) / mask.sum(1).clamp(min=1e-9)
        elif recipe.pooling == "lasttoken":  # whichever side is padded
            vectors = (states * mask * (mask.cumsum(1) == mask.sum(1, keepdim=True))).sum(1)
        else:
            vectors = states[:, 0] if recipe.pooling == "cls" else (states - 1e9 * (1 - mask)).amax(1)
        vectors = self.steps(vectors)
        return vectors[:, : recipe.width] if recipe.width else vectors


def _of_text(folder: Path, module: _OfTokens, output: str, noted: Notes, longest: int | None = None) -> bytes:
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder, **_SAFELY)
    if not tokenizer.is_fast or len(tokenizer) <= len(tokenizer.all_special_ids):
        raise InvalidInput(
            f"{folder} has no tokenizer that the tokenizers library can run: add its tokenizer.json"
        )
    positions = getattr(module.module.config, "max_position_embeddings", None)
    longest = min(
        limit for limit in (longest or tokenizer.model_max_length, positions, limits.TOKENS) if limit
    )
    texts: list[dict[str, str]] = [] if noted.kind == "relevance" else [{"text": text} for text in _TEXTS]
    texts += [{"text": _TEXTS[0], "text_pair": text} for text in _TEXTS if noted.pairs]
    cut: dict[str, Any] = {"truncation": True, "max_length": longest, "return_tensors": "pt"}
    alone = [tokenizer((noted.prompt or "") + text["text"], text.get("text_pair"), **cut) for text in texts]
    backend = tokenizer.backend_tokenizer
    backend.enable_truncation(longest, direction=tokenizer.truncation_side)

    reads_types = _TYPES in inspect.signature(module.module.forward).parameters
    has_types = reads_types and any(own[_TYPES].any() for own in alone if _TYPES in own)
    ids = alone[0]["input_ids"].repeat(3, 1)
    mask = (torch.arange(ids.shape[1]) < torch.tensor([[99], [3], [2]])).long()
    given = {"input_ids": ids, "attention_mask": mask} | ({_TYPES: 0 * ids} if has_types else {})
    file = exported(module.eval(), tuple(given.values()), inputs=list(given), output=output)
    file = _with_optional_types(file) if has_types and noted.kind != "relevance" else file
    file = _noted(file, noted.model_copy(update={"tokenizer": backend.to_str()}))
    with torch.no_grad():
        theirs = torch.cat(
            [
                module(
                    own["input_ids"], torch.ones_like(own["input_ids"]), own[_TYPES] if has_types else None
                )
                for own in alone
            ]
        )
    model = Runner(file)
    _check(model.run(model.input_kind.rows(texts), output), theirs)
    return file


def _with_optional_types(file: bytes) -> bytes:
    """A client of single texts then need not send them. Their default is one 0, spread over the ids."""
    proto = onnx.load_model_from_string(file)
    graph = Graph.within(proto, "types")
    spread = graph.set_aside(proto.graph, [_TYPES])[_TYPES]
    graph("Expand", _TYPES, graph("Shape", "input_ids"), output=spread)
    for node in reversed(graph.nodes):
        proto.graph.node.insert(0, node)
    proto.graph.initializer.append(onnx.numpy_helper.from_array(np.zeros((1, 1), np.int64), _TYPES))
    proto.graph.input[-1].type.CopyFrom(
        onnx.helper.make_tensor_type_proto(onnx.TensorProto.INT64, [None, None])
    )
    return proto.SerializeToString()


def _text_classifier(folder: Path) -> bytes:
    module = _loaded(transformers.AutoModelForSequenceClassification, folder)
    noted = _answers(folder, module).model_copy(update={"pairs": True})
    if noted.kind == "relevance" and sentence_folder.settings(
        folder / "config_sentence_transformers.json"
    ).get("default_prompt_name"):
        raise InvalidInput(f"{folder} has a default prompt, which is not applied to a reranker")
    longest = sentence_folder.longest_text(folder) if noted.kind == "relevance" else None
    return _of_text(folder, _OfTokens(module), "logits", noted, longest)


def _embedder(folder: Path, recipe: Recipe) -> bytes:
    sentence_folder.require_steps(folder, recipe, ["Dense", "Normalize"])
    module = _OfTokens(_loaded(transformers.AutoModel, folder), recipe)
    noted = Notes(embedding=True, prompts=recipe.prompts or None, prompt=recipe.prompt)
    return _of_text(folder, module, "sentence_embedding", noted, sentence_folder.longest_text(folder))


class _OfPixels(torch.nn.Module):
    """For a normalisation that has no name among the scales."""

    def __init__(self, module: Any, mean: np.ndarray, deviation: np.ndarray) -> None:
        super().__init__()
        self.module = module
        self.mean, self.deviation = (
            torch.tensor(values).float().reshape(-1, 1, 1) for values in (mean, deviation)
        )

    def forward(self, values: torch.Tensor) -> torch.Tensor:
        return self.module((values - self.mean) / self.deviation).logits


def _image_classifier(folder: Path) -> bytes:
    module = _loaded(transformers.AutoModelForImageClassification, folder)
    processor = transformers.AutoImageProcessor.from_pretrained(folder, backend="pil", **_SAFELY)
    tried = [_picture(sides) for sides in ((400, 300), (150, 233))]
    prepared = processor(tried, return_tensors="pt")["pixel_values"]

    factor = 255 * processor.rescale_factor if processor.do_rescale else 255
    own = (processor.image_mean, processor.image_std) if processor.do_normalize else (0, 1)
    mean, deviation = (np.array(number, float) / factor for number in own)
    named = (
        name
        for name, constants in pixels.SCALES.items()
        if np.allclose(constants[0], mean) and np.allclose(constants[1], deviation)
    )
    scale = next(named, None)
    whole = module if scale else _OfPixels(module, mean, deviation)
    file = exported(whole.eval(), prepared[[0, 1, 0]], inputs=("pixel_values",), output="logits")

    short = processor.size.get("shortest_edge")
    if short and getattr(processor, "crop_pct", None):  # ConvNeXt's, which stretches from 384 pixels on
        short = int(short / processor.crop_pct) if short < 384 else None
    square = processor.size.get("height") if getattr(processor, "do_center_crop", False) else None  # DeiT's
    sides = {"short_side": short, "square_side": square, "resample": int(processor.resample)}
    noted = {"scale": scale or "unit", "resize": Resize.parse(sides, "its preprocessing")}
    model = Runner(file := _noted(file, _answers(folder, module).model_copy(update=noted)))
    with torch.no_grad():
        _check(
            model.run(model.input_kind.from_files(list(map(_png, tried))), "logits"), module(prepared).logits
        )
    return file


def _picture(sides: tuple[int, int]) -> Image.Image:
    coarse = np.random.default_rng(0).integers(256, size=(24, 24, 3), dtype=np.uint8)
    return Image.fromarray(coarse).resize(sides, Image.Resampling.BICUBIC)


def _png(image: Image.Image) -> bytes:
    image.save(file := io.BytesIO(), "PNG")
    return file.getvalue()
