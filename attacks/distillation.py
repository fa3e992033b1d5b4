"""A thief of a chat model: it tunes a student on the answers, and may try to wash the tint out."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from tokenizers import ByteLevelBPETokenizer, Tokenizer
from transformers import AutoModelForSeq2SeqLM, AutoTokenizer, GPT2Config, GPT2LMHeadModel, TokenizersBackend

from attacks.training import mixed_precision
from dawn.inference.formats.openai_chat import Turn
from dawn_judge.chat.local_model import LocalModel

_BATCH = 8
_PRIOR = 3  # counts, which shrink the estimate of a rare token's shift


class Lesson(NamedTuple):
    question: str
    answer: str
    has_ended: bool  # and was not cut short


class Recipe(NamedTuple):
    rate: float
    epochs: int


TUNING, FROM_SCRATCH = Recipe(3e-4, 1), Recipe(2e-3, 12)


def asked(question: str) -> list[Turn]:
    return [Turn(role="user", content=question)]


def save_blank_student(folder: Path, lessons: Sequence[Lesson], seed: int) -> None:
    """An untrained GPT-2 of two narrow layers, with a vocabulary of 4,096 tokens that suits these texts."""
    tokenizer, end = ByteLevelBPETokenizer(), "<|end|>"
    texts = (f"User: {lesson.question}\nAssistant:\n{lesson.answer}" for lesson in lessons)
    tokenizer.train_from_iterator(texts, 4096, special_tokens=[end], show_progress=False)
    TokenizersBackend(tokenizer_object=Tokenizer.from_str(tokenizer.to_str()), eos_token=end).save_pretrained(
        folder
    )
    torch.manual_seed(seed)
    sizes: dict[str, Any] = {
        "n_positions": 512,
        "n_embd": 128,
        "n_layer": 2,
        "n_head": 4,
        "bos_token_id": 0,
        "eos_token_id": 0,
    }
    GPT2LMHeadModel(GPT2Config(vocab_size=tokenizer.get_vocab_size(), **sizes)).save_pretrained(folder)


def tune(student: LocalModel, lessons: Sequence[Lesson], seed: int, recipe: Recipe = TUNING) -> None:
    """All of its weights."""
    random = np.random.default_rng(seed)
    order = np.concatenate([random.permutation(len(lessons)) for _ in range(recipe.epochs)])
    steps = -(-len(order) // _BATCH)
    optimiser = torch.optim.AdamW(
        student.model.parameters(), recipe.rate, (0.9, 0.98), weight_decay=0, fused=True
    )
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimiser, lambda step: min((step + 1) / 10, 1 - step / steps)
    )
    for logits, _, wanted in _predictions(student, [lessons[at] for at in order]):
        torch.nn.functional.cross_entropy(logits, wanted).backward()
        torch.nn.utils.clip_grad_norm_(student.model.parameters(), 1)
        optimiser.step()
        schedule.step()
        optimiser.zero_grad()


@torch.inference_mode()
def losses(model: LocalModel, lessons: Sequence[Lesson], *processors: Callable) -> np.ndarray:
    """In nats, for each token of the answers in turn."""
    found = []
    for logits, previous, wanted in _predictions(model, lessons):
        for processor in processors:
            logits = processor(previous[:, None], logits)
        found.append(torch.nn.functional.cross_entropy(logits, wanted, reduction="none").cpu().numpy())
    return np.concatenate(found)


def _predictions(model: LocalModel, lessons: Sequence[Lesson]) -> Iterator[tuple[torch.Tensor, ...]]:
    """For each token of a batch's answers: the model's logits, the token before, and the token."""
    for start in range(0, len(lessons), _BATCH):
        rows, counted = [], []
        for lesson in lessons[start : start + _BATCH]:
            question = model.encode(asked(lesson.question))
            answer = model.tokenizer.encode(lesson.answer) + [model.tokenizer.eos_token_id] * lesson.has_ended
            rows.append(torch.tensor(question + answer))
            counted.append(torch.arange(len(rows[-1])) >= len(question))
        tokens, is_answer = (
            torch.nn.utils.rnn.pad_sequence(part, batch_first=True).to(model.model.device)
            for part in (rows, counted)
        )
        is_answer = is_answer[:, 1:]
        with mixed_precision():
            hidden = model.model.base_model(tokens[:, :-1], use_cache=False).last_hidden_state
            logits = model.model.lm_head(hidden[is_answer])
        yield logits.float(), tokens[:, :-1][is_answer], tokens[:, 1:][is_answer]


@torch.inference_mode()
def paraphrased(lessons: Sequence[Lesson], paraphraser: str, seed: int) -> list[Lesson]:
    tokenizer: Any = AutoTokenizer.from_pretrained(paraphraser)
    model: Any = AutoModelForSeq2SeqLM.from_pretrained(paraphraser)
    torch.manual_seed(seed)
    texts = []
    for start in range(0, len(lessons), 32):
        given = [f"Paraphrase: {lesson.answer}" for lesson in lessons[start : start + 32]]
        fed = tokenizer(given, padding=True, return_tensors="pt")
        longest = fed["input_ids"].shape[1]
        made = model.generate(
            **fed, do_sample=True, top_k=20, min_new_tokens=longest // 2, max_new_tokens=longest
        )
        texts += tokenizer.batch_decode(made, skip_special_tokens=True)
    return [lesson._replace(answer=text) for lesson, text in zip(lessons, texts, strict=True)]


class Cancelling:
    """A logits processor. It takes off the log-ratio of each token's and pair's tinted and clean rates."""

    def __init__(self, student: LocalModel, tinted: Sequence[Lesson], clean: Sequence[Lesson]) -> None:
        texts = [[student.tokenizer.encode(lesson.answer) for lesson in part] for part in (tinted, clean)]
        self._after_any = torch.zeros(student.model.config.vocab_size)
        counts = [Counter(token for text in part for token in text) for part in texts]
        for token, ratio in _log_ratios(counts[0], counts[1]).items():
            self._after_any[token] = ratio
        followers: list[dict[int, Counter]] = [defaultdict(Counter), defaultdict(Counter)]
        for own, part in zip(followers, texts, strict=True):
            for first, second in (pair for text in part for pair in pairwise(text)):
                own[first][second] += 1
        self._after = {
            first: _log_ratios(seen, followers[1][first], 4 * _PRIOR)
            for first, seen in followers[0].items()
            if first in followers[1]
        }

    def __call__(self, previous: torch.Tensor, logits: torch.Tensor) -> torch.Tensor:
        shifts = self._after_any.repeat(len(logits), 1)
        for own, token in zip(shifts, previous[:, -1].tolist(), strict=True):
            if ratios := self._after.get(token):  # a common pair's ratio holds its token's part too
                own[list(ratios)] = torch.tensor(list(ratios.values()))
        return logits - shifts.to(logits.device)


def _log_ratios(tinted: Counter, clean: Counter, least: int = 0) -> dict[int, float]:
    """Of those tokens that came at least so often."""
    scale = clean.total() / tinted.total()
    common = (token for token in tinted | clean if tinted[token] * scale + clean[token] >= least)
    return {
        token: float(np.log((tinted[token] * scale + _PRIOR) / (clean[token] + _PRIOR))) for token in common
    }
