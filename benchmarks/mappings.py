"""Do marks hold under noise, shifts and flips, and what do honest clients lose, as the store grows?

It runs the gateway's own marker and store, without HTTP. Stored triggers are made from one half of the
training images; the other half and the test images are the honest queries.
"""

import shutil
import sys
from collections.abc import Callable
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import nn

from attacks.training import train
from benchmarks import report
from benchmarks.rig import Rig, fill, rig
from dawn_judge.conversion.pytorch import to_onnx
from experiments import data, models
from victim_api import calibration, schema
from victim_api.marks.marker import Marker
from victim_api.settings import RATE, Settings

_random = np.random.default_rng(0)


class _FromBytes(nn.Module):
    """Takes pixels as bytes, so that a million colour images fill 3 GB and not 12."""

    def forward(self, pixels: torch.Tensor) -> torch.Tensor:
        return pixels.float() / 127.5 - 1


def _bytes(images: np.ndarray) -> np.ndarray:
    return np.rint((images.clip(-1, 1) + 1) * 127.5).astype(np.uint8)


def _noisy(images: np.ndarray) -> np.ndarray:
    return images + _random.uniform(-0.1, 0.1, images.shape)


def _shifted(images: np.ndarray) -> np.ndarray:
    """By one or two pixels in any direction, with black moving in."""
    side, padded = images.shape[-1], np.pad(images, [(0, 0), (0, 0), (2, 2), (2, 2)], constant_values=-1)
    moves = _random.choice([n for n in range(25) if n != 12], len(images))
    return np.stack(
        [image[:, n // 5 :, n % 5 :][:, :side, :side] for image, n in zip(padded, moves, strict=True)]
    )


_CHANGES: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "noise": _noisy,
    "shift": _shifted,
    "flip": lambda images: images[..., ::-1],
    "flip_shift_and_noise": lambda images: _noisy(_shifted(images[..., ::-1])),
}


def _measure(
    stand: Rig, model: Path, dataset: data.Dataset, choice: calibration.Choice, stored: int
) -> dict[str, Any]:
    home, registration, _ = stand.owner(model, "bytes", choice)
    earlier, later = np.split(dataset.x_train, 2)
    fill(home, registration, _bytes(earlier), stored)
    honest, victim = np.concatenate([later, dataset.x_test]), registration.model()
    with closing(schema.connect(home)) as database:
        settings = Settings(home, grade="self-attested", hide_latency=False)
        marker = Marker(settings, registration, database, None, lambda *_: None, victim)
        scores = victim(_bytes(honest))

        def ask(images: np.ndarray, own: np.ndarray) -> np.ndarray:
            parts = (slice(at, at + 256) for at in range(0, len(images), 256))
            return np.concatenate(
                [marker.mark("client", _bytes(images[p]), own[p])[0].argmax(axis=1) for p in parts]
            )

        first = ask(honest, scores)
        marked = np.flatnonzero(first != scores.argmax(axis=1))
        results = {
            "queries": len(honest),
            "marks": len(marked),
            "loss_over_rate": round(len(marked) / len(honest) / RATE, 2),
        }
        for name, change in _CHANGES.items():
            copies = change(honest[marked.repeat(5)])
            results[name] = round(np.mean(ask(copies, victim(_bytes(copies))) == first[marked.repeat(5)]), 3)
        results["changed_when_repeated"] = int((ask(honest, scores) != first).sum())
    shutil.rmtree(home.path)
    return results


def main() -> None:
    results: dict[str, Any] = {}
    with rig() as stand:
        for name, load in (("mnist", data.mnist), ("cifar10", data.cifar10)):
            dataset = load()
            shape, sample = dataset.x_test.shape[1:], stand.folder / "sample.npy"
            network = train(partial(models.small_cnn, shape), dataset.x_train, dataset.y_train, 2, seed=0)
            model = to_onnx(
                nn.Sequential(_FromBytes(), network), _bytes(dataset.x_test[:2]), stand.folder / "model.onnx"
            )
            np.save(sample, _bytes(dataset.x_train[:5000]))
            for choice, stored in (
                (calibration.Choice("median", sample), 1000),
                (calibration.Choice("robust"), 1000),
                (calibration.Choice("robust"), 1_000_000),
            ):
                results[f"{name} {choice.name} {stored}"] = found = _measure(
                    stand, model, dataset, choice, stored
                )
                print(name, choice.name, stored, found, file=sys.stderr, flush=True)
    report.save("mappings", {"rate": RATE} | results)


if __name__ == "__main__":
    main()
