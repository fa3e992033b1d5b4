"""The cache of Hugging Face folders that have been converted to ONNX. A hit needs no PyTorch."""

import hashlib
import math
import os
import re
from collections.abc import Callable
from pathlib import Path

from dawn.errors import InvalidInput
from dawn.service import cache, files
from victim_api.intake import sentence_folder

_READ = (".json", ".safetensors", ".txt", ".model")


def onnx_of(folder: Path, progress: Callable[[str], None] = lambda _: None) -> Path:
    """The file is named after the model."""
    if not (folder / "config.json").is_file():
        raise InvalidInput(f"{folder} is a folder, but not a Hugging Face model's: it has no config.json")
    if not any(folder.glob("*.safetensors")):
        raise InvalidInput(
            f"{folder} has no safetensors weights. Other forms can run code: save it with "
            "save_pretrained, or name an ONNX file"
        )
    digest = hashlib.sha256()
    for path in sorted(
        path for pattern in ("*", "[0-9]*/*") for path in folder.glob(pattern) if path.suffix in _READ
    ):
        with path.open("rb") as file:
            digest.update(
                f"{path.relative_to(folder)}\0".encode() + hashlib.file_digest(file, "sha256").digest()
            )
    if recipe := sentence_folder.recipe(folder):
        # Older conversions passed over these, and so are not taken from the cache.
        usual = sentence_folder.settings(folder / "tokenizer_config.json").get("model_max_length") or math.inf
        is_longer = (sentence_folder.longest_text(folder) or 0) > usual
        digest.update(b"2" * bool(recipe.width or sentence_folder.asked_length(folder) or is_longer))
    place = cache.folder() / "converted-1" / digest.hexdigest()[:32]
    if not (target := place / f"{name_of(Path(os.path.abspath(folder)))}.onnx").exists():
        if earlier := next(place.glob("*.onnx"), None):  # the same bytes, whatever the exporter does now
            files.write(target, earlier.read_bytes())
            return target
        progress(f"converting {folder} to ONNX")
        try:
            from dawn_judge.conversion import huggingface
        except ImportError:
            raise InvalidInput(
                "a Hugging Face folder needs its extra: run `pip install '.[huggingface]'`"
            ) from None
        files.write(target, huggingface.convert(folder), replace=False)
    return target


def name_of(folder: Path) -> str:
    """The hub's cache keeps a model in models--ORG--NAME/snapshots/COMMIT."""
    name = folder.parents[1].name.rpartition("--")[2] if folder.parent.name == "snapshots" else folder.name
    return re.sub(r"[^A-Za-z0-9_.-]+", "-", name).strip("_.-") or "model"
