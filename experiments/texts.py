"""Real texts, in their publishers' files, and pretrained models of them."""

import csv
import json
from pathlib import Path

import numpy as np

Labelled = tuple[list[str], list[str]]  # texts, and their classes


def banking77(folder: Path, part: str) -> Labelled:
    """train.csv or test.csv (Casanueva et al.)."""
    with (folder / f"{part}.csv").open(newline="", encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    return [" ".join(row["text"].split()) for row in rows], [row["category"] for row in rows]


def sst2(folder: Path, part: str) -> Labelled:
    """train.tsv, dev.tsv or test.tsv (Socher et al.): a sentence, a tab and its class."""
    rows = [line.split("\t") for line in (folder / f"{part}.tsv").read_text("utf-8").splitlines()]
    return [row[0] for row in rows], [row[1] for row in rows]


def clinc150(folder: Path) -> list[str]:
    """The training queries of data_full.json (Larson et al.)."""
    return [text for text, _ in json.loads((folder / "data_full.json").read_bytes())["train"]]


def halves(rows: list[str]) -> list[str]:
    """Those of at least three words."""
    return [" ".join(half) for text in rows for half in np.array_split(text.split(), 2) if len(half) > 2]


def downloaded(name: str) -> Path:
    from huggingface_hub import snapshot_download  # of an extra

    return Path(snapshot_download(name, allow_patterns=["*.json", "*.safetensors", "vocab.txt"]))
