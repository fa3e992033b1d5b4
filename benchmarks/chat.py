"""Tokens a second of transformers' `generate`: plain, with the tint, and with its built-in watermark."""

import time
import tracemalloc
from statistics import median
from typing import Any

import numpy as np
import torch
from transformers import WatermarkingConfig

from attacks.distillation import asked
from benchmarks import report
from dawn.inference.chat_model import Vocabulary
from dawn.schemes.chat.serving import ServedTint, Shifter
from dawn_judge.chat.local_model import LocalModel
from dawn_judge.chat.transformers import TintProcessor
from experiments.chat_scene import folder_of
from victim_api.chat import folder, kept
from victim_api.chat.protection import ChatChoices

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
ROUNDS = {1: (30, 8), 32: (8, 6)}  # for each size of batch: rounds, and tokens in each


def speeds(model: LocalModel, tint: ServedTint, batch: int) -> dict[str, Any]:
    """Each round runs all three in a random order, after a prompt of one token so that decoding is all."""
    fed = torch.tensor([model.encode(asked("?"))[-1:]] * batch)
    ways: dict[str, Any] = {
        "plain": {},
        "tint": {"logits_processor": [TintProcessor(tint, model.tokenizer)]},
        "built-in": {"watermarking_config": WatermarkingConfig()},
    }
    rounds, tokens = ROUNDS[batch]
    seconds: dict[str, list[float]] = {name: [] for name in ways}
    for _ in range(1 + rounds):
        for name in np.random.default_rng().permutation(list(ways)).tolist():
            started = time.process_time()
            model.model.generate(
                fed, do_sample=True, min_new_tokens=tokens, max_new_tokens=tokens, **ways[name]
            )
            seconds[name].append(time.process_time() - started)
    found: dict[str, Any] = {"plain_tokens_a_second": round(batch * tokens / median(seconds["plain"][1:]), 1)}
    for name in ("tint", "built-in"):
        ratios = np.divide(seconds["plain"], seconds[name])[1:]
        found[name] = {
            "ratio": round(median(ratios), 3),
            "quartiles": np.quantile(ratios, [0.25, 0.75]).round(3).tolist(),
        }
    return found


def megabytes(tint: ServedTint, tokens: int) -> float:
    """At the most, while a table for so many tokens is made."""
    tracemalloc.start()
    Shifter(ServedTint(tint.secret, np.ones(tokens, bool)), tokens)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return round(peak / 1e6, 1)


if __name__ == "__main__":
    loaded, vocabulary = (
        LocalModel(folder_of(MODEL), threads=1),
        Vocabulary(folder.described(folder_of(MODEL)).tokenizer),
    )
    served = kept.served_tint(
        ChatChoices().terms, vocabulary.plain_tokens(), vocabulary, bytes(32), bytes(32)
    )
    results = {f"batch_of_{batch}": speeds(loaded, served, batch) for batch in ROUNDS}
    report.save("chat", results | {"megabytes_for_150000_tokens": megabytes(served, 150_000)})
