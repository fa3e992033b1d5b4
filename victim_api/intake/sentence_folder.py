"""What a Hugging Face folder's settings do to a text and to its vector, as sentence-transformers reads them.

A setting that would change the vector is either applied or refused. None is passed over.
"""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from dawn import limits
from dawn.errors import InvalidInput, one_line
from dawn.service import files

_POOLINGS = {
    "pooling_mode_cls_token": "cls",
    "pooling_mode_mean_tokens": "mean",
    "pooling_mode_max_tokens": "max",
}
_CURE = "export the whole model to one ONNX file, in a folder of its own"


@dataclass(frozen=True)
class Recipe:
    pooling: str | None  # "cls", "mean" or "max"; None for any other
    normalises: bool
    width: int | None  # to which the vector is cut, after any normalising
    other_steps: list[str]  # such as Dense


def settings(path: Path) -> Any:
    """Nothing, if the file is absent."""
    try:
        return json.loads(files.read_text(path)) if path.exists() else {}
    except ValueError:
        raise InvalidInput(f"{path} is not JSON") from None


def recipe(folder: Path) -> Recipe | None:
    """None unless the folder is a sentence-transformers model's."""
    if not (folder / "modules.json").exists():
        return None
    try:
        steps = [
            (step["type"].rpartition(".")[2], step["path"]) for step in settings(folder / "modules.json")
        ]
        pooling = settings(folder / Path(dict(steps)["Pooling"]).name / "config.json")
        modes = [
            _POOLINGS.get(key) for key, used in pooling.items() if key.startswith("pooling_mode_") and used
        ]
        mode = pooling.get("pooling_mode") or (modes[0] if len(modes) == 1 else None)
        whole = settings(folder / "config_sentence_transformers.json")
        has_prompt, width = whole.get("default_prompt_name"), whole.get("truncate_dim")
        lowers = settings(folder / "sentence_bert_config.json").get("do_lower_case")
    except (LookupError, TypeError, AttributeError):
        raise InvalidInput(
            f"{folder} lacks a Pooling step, or its settings are not as the library saves them"
        ) from None
    if has_prompt or lowers:
        raise InvalidInput(f"{folder} has a default prompt or do_lower_case, which is not applied: {_CURE}")
    others = [
        name
        for name, path in steps
        if name not in ("Pooling", "Normalize") and (name, path) != ("Transformer", "")
    ]
    return Recipe(
        mode if mode in list(_POOLINGS.values()) else None,
        "Normalize" in dict(steps),
        _count(width, folder, "truncate_dim"),
        others,
    )


def require_plain(folder: Path, found: Recipe) -> None:
    """For a model that gives a vector for each token, so that every later step is ours to take."""
    if found.other_steps:
        raise InvalidInput(
            f"{folder} has the step {one_line(found.other_steps[0], 80)}, which is not converted: {_CURE}"
        )
    if found.pooling is None:
        raise InvalidInput(f"{folder} must pool by the mean, the maximum or the first token: {_CURE}")


def asked_length(folder: Path) -> int | None:
    """The number of tokens that `processing_kwargs` asks for, which wins over every other."""
    try:
        asked = dict(settings(folder / "sentence_bert_config.json").get("processing_kwargs") or {})
        merged = dict(asked.pop("text", None) or {})
    except (AttributeError, TypeError, ValueError):
        raise InvalidInput(f"{folder}: sentence_bert_config.json is not as the library saves it") from None
    length = merged.pop("max_length", None)
    merged.pop("padding", None)
    if any(asked.values()) or merged not in ({}, {"truncation": True}):
        raise InvalidInput(
            f"{folder} has processing_kwargs other than text.max_length, which are not applied: {_CURE}"
        )
    return _count(length, folder, "max_length")


def longest_text(folder: Path) -> int | None:
    """In tokens, if the folder says. The length in tokenizer.json is only the one that was last used."""
    asked, own = asked_length(folder), settings(folder / "sentence_bert_config.json").get("max_seq_length")
    usual = settings(folder / "tokenizer_config.json").get("model_max_length")
    length = (
        asked
        or _count(own, folder, "max_seq_length")
        or (usual if type(usual) is int and 0 < usual < 1e9 else None)
    )
    positions = _count(
        settings(folder / "config.json").get("max_position_embeddings"), folder, "max_position_embeddings"
    )
    return length and min(length, positions or length, limits.TOKENS)


def _count(value: Any, folder: Path, name: str) -> int | None:
    if value is not None and (type(value) is not int or value < 2):
        raise InvalidInput(f"{folder}: {name} must be a whole number, of 2 or more")
    return value
