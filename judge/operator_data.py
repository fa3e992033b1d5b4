"""What the operator supplies: shadow models for screening, and reference inputs for decoys and labels."""

from hashlib import file_digest
from pathlib import Path

import numpy as np

from dawn import inputs, limits
from dawn.errors import InvalidInput, Unavailable
from dawn.inference import onnx_file
from dawn.inference.model import Model
from dawn.inputs.spec import InputSpec
from dawn.service import files


class OperatorData:
    """The files that were in the folders at the start. They are measured, so none may change afterwards."""

    def __init__(self, shadow_folder: Path | None, reference_folder: Path | None) -> None:
        self._shadows, self._references = _files(shadow_folder, "*.onnx"), _files(reference_folder, "*.npy")
        self._measured = {path: _digest(path) for path in self._shadows + self._references}
        self.digests = {
            name: " ".join(self._measured[path] for path in paths) or "none"
            for name, paths in (("shadows", self._shadows), ("reference", self._references))
        }

    def shadows(self) -> list[bytes]:
        return [onnx_file.read(self._unchanged(path)) for path in self._shadows]

    def reference(self, spec: InputSpec) -> np.ndarray:
        """A random sample of the first file whose rows have this shape."""
        for path in self._references:
            rows = files.read_array(self._unchanged(path))
            if rows.shape[1:] == spec.shape and inputs.of(spec).is_tensor:
                count = min(len(rows), limits.TRANSCRIPT_BYTES // (8 * rows[0].size))
                return rows[np.random.default_rng().permutation(len(rows))[:count]].astype(spec.datatype)
        return inputs.of(spec).empty()

    def check(self) -> None:
        for file in self.shadows():
            Model(file)
        for path in self._references:
            files.read_array(path)

    def _unchanged(self, path: Path) -> Path:
        if not path.exists() or _digest(path) != self._measured[path]:
            raise Unavailable(
                "the operator's reference data or shadow models have changed: restart the judge"
            )
        return path


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return file_digest(file, "sha256").hexdigest()


def _files(folder: Path | None, pattern: str) -> list[Path]:
    found = sorted(path for path in folder.glob(pattern) if path.name[0] != ".") if folder else []
    if folder and not found:
        raise InvalidInput(f"{folder} is not a folder with {pattern} files")
    return found
