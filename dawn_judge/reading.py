"""Read a model as its owner names it: an ONNX file, a library's own file, or a Hugging Face folder."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, Literal, TypedDict, Unpack

from dawn.errors import InvalidInput
from dawn.inputs.spec import Scale
from dawn_judge.conversion import folders, native
from victim_api.intake import models


class ModelOptions(TypedDict, total=False):
    """What a model's file may leave open. docs/models.md says when each is needed."""

    labels: str | Path | Sequence[str] | None  # the classes' names, or a file of them
    output: str | None  # the tensor that holds the scores
    shape: Sequence[int] | None  # of one input
    scale: Scale | None  # how pixels become numbers
    columns: Sequence[str] | None  # their names, in the model's order
    tokenizer: str | Path | None  # a tokenizer.json
    embedding: Literal["none", "mean", "first"] | None  # the file gives embeddings, pooled in this way
    kind: Literal["classes", "numbers", "tags", "relevance"] | None  # of its answers, if that is not clear


def onnx_of(model: str | Path, progress: Callable[[str], None]) -> Path:
    """Any other form is converted once."""
    return (
        folders.onnx_of(path, progress) if (path := Path(model)).is_dir() else native.onnx_of(path, progress)
    )


def options_of(**given: Unpack[ModelOptions]) -> models.Options:
    if unknown := given.keys() - ModelOptions.__annotations__.keys():
        raise InvalidInput(f"there is no option named {min(unknown)}")
    options: dict[str, Any] = dict(given)
    options |= {
        name: Path(options[name]) for name in ("labels", "tokenizer") if isinstance(given.get(name), str)
    }
    return models.Options(**options)


def prepared(
    model: str | Path, progress: Callable[[str], None], **given: Unpack[ModelOptions]
) -> models.Prepared:
    wanted = os.environ.get("OMP_NUM_THREADS", "")
    threads = int(wanted) if wanted.isdecimal() and int(wanted) else os.cpu_count() or 1
    return models.read(onnx_of(model, progress), options_of(**given), threads)
