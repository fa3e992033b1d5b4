"""What a Hugging Face folder's settings do to a text and to its vector, as sentence-transformers reads them.

A setting that would change the vector is either applied or refused. None is passed over.
"""

import json
from collections.abc import Collection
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
    "pooling_mode_lasttoken": "lasttoken",
}
_CURE = "export the whole model to one ONNX file, in a folder of its own"


@dataclass(frozen=True)
class Recipe:
    pooling: str | None  # "cls", "mean", "max" or "lasttoken"; None for any other
    steps: list[tuple[str, Path]]  # that follow it, such as Dense and Normalize, each with its folder
    width: int | None  # to which the vector is cut at the end
    prompts: dict[str, str]  # by name
    prompt: str | None  # the default one

    @property
    def normalises(self) -> bool:
        return "Normalize" in dict(self.steps)


def settings(path: Path) -> Any:
    """Nothing, if the file is absent."""
    try:
        return json.loads(files.read_text(path)) if path.exists() else {}
    except ValueError:
        raise InvalidInput(f"{path} is not JSON") from None


def is_reranker(folder: Path) -> bool:
    """A cross-encoder with one output, as any release of sentence-transformers saves it."""
    config, whole = settings(folder / "config.json"), settings(folder / "config_sentence_transformers.json")
    if not (isinstance(config, dict) and isinstance(whole, dict)):
        raise InvalidInput(f"{folder}: its settings are not as the library saves them")
    is_marked = {"sbert_ce_default_activation_function", "sentence_transformers"} & config.keys()
    return len(config.get("id2label") or ()) == 1 and bool(
        is_marked or whole.get("model_type") == "CrossEncoder"
    )


def recipe(folder: Path) -> Recipe | None:
    """None unless the folder is a sentence-transformers model's."""
    if not (folder / "modules.json").exists() or is_reranker(folder):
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
        prompts = {str(name): text or "" for name, text in (whole.get("prompts") or {}).items()}
        prompt = prompts[name] if (name := whole.get("default_prompt_name")) else None
        pools_prompt, width = pooling.get("include_prompt", True), whole.get("truncate_dim")
        lowers = settings(folder / "sentence_bert_config.json").get("do_lower_case")
    except (LookupError, TypeError, AttributeError):
        raise InvalidInput(
            f"{folder} lacks a Pooling step, or its settings are not as the library saves them"
        ) from None
    if lowers or (prompt and not pools_prompt):
        setting = "do_lower_case" if lowers else "a default prompt that is left out of the pooling"
        raise InvalidInput(f"{folder} has {setting}, which is not applied: {_CURE}")
    if not all(isinstance(text, str) for text in prompts.values()):
        raise InvalidInput(f"{folder}: each of its prompts must be a text")
    later = [
        (name, folder / Path(path).name)
        for name, path in steps
        if name != "Pooling" and (name, path) != ("Transformer", "")
    ]
    return Recipe(
        mode if mode in list(_POOLINGS.values()) else None,
        later,
        _count(width, folder, "truncate_dim"),
        prompts if pools_prompt and any(prompts.values()) else {},
        prompt or None,
    )


def require_steps(folder: Path, found: Recipe, known: Collection[str]) -> None:
    """For a model that gives a vector for each token, so that every later step is ours to take."""
    if others := [name for name, _ in found.steps if name not in known]:
        cure = "give the folder in place of the file" if others[0] == "Dense" else _CURE
        raise InvalidInput(f"{folder} has the step {one_line(others[0], 80)}, which is not converted: {cure}")
    if found.pooling is None:
        raise InvalidInput(
            f"{folder} must pool by the mean, the maximum, or the first or last token: {_CURE}"
        )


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
