"""Read a suspect as a claimant names it: an API's description, or a model's file or folder."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from dawn.errors import InvalidInput
from dawn.inference import descriptions, onnx_file
from dawn.inference.formats import file as file_format
from dawn.inference.suspect import Suspect
from dawn.service import files
from dawn_judge import reading
from dawn_judge.conversion import native
from victim_api.intake import models

Described = str | Path | Mapping[str, Any] | Suspect


def read(given: Described, progress: Callable[[str], None] = lambda _: None) -> tuple[Suspect, bytes | None]:
    """Its description, and its file if it is one."""
    if isinstance(given, Suspect):
        return given, None
    where, folder = "the suspect", Path()
    if isinstance(given, Mapping):
        typed = dict(given)
    elif (path := Path(given)).is_dir() or path.suffix.lower() == ".onnx" or native.is_model(path):
        typed = {"file": path}
    else:
        typed, where, folder = files.toml_of(path), str(path), path.parent
    fields = descriptions.tidy(typed)
    if "file" not in fields:
        return Suspect.parse(fields, where), None
    if (
        "url" in fields
        or fields.get("format", "file") != "file"
        or not isinstance(fields["file"], str | Path)
    ):
        raise InvalidInput(f"{where}: a suspect is a file, given by its path, or an API, and not both")
    if fields.get("embedding") not in (None, "none", "mean", "first"):
        raise InvalidInput(f"{where}: embedding must be none, mean or first")
    onnx = reading.onnx_of(folder / Path(fields.pop("file")).expanduser(), progress)
    content = _as_run(onnx, models.Options(embedding=fields.pop("embedding", None)))
    return Suspect.parse(fields | {"url": file_format.url_of(content), "format": "file"}, where), content


def _as_run(path: Path, options: models.Options) -> bytes:
    """Its own bytes wherever the judge can run those, so that anyone can compare the verdict's digest."""
    if options.embedding:
        return models.read(path, options).file
    whole, own = onnx_file.read(path), path.read_bytes()
    completed = models.with_tokenizer(whole, path)
    return own if completed == onnx_file.without_zip_maps(onnx_file.parse(own)) else completed
