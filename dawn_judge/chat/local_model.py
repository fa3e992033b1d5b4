"""Run a chat model's folder through transformers: for reference answers, for the cost, and for a server."""

import secrets
import threading
from collections.abc import Callable, Iterator, Sequence
from functools import reduce
from pathlib import Path
from typing import Any

import jinja2
import torch
import transformers
from tokenizers.decoders import DecodeStream
from transformers import AutoModelForCausalLM, AutoTokenizer

from dawn.errors import InvalidInput, Unavailable, one_line
from dawn.schemes.chat.design import ChatTerms, Prompt
from dawn.schemes.chat.serving import ServedTint
from dawn_judge.chat.transformers import TintProcessor
from victim_api.chat.completions import Piece, Sampling
from victim_api.chat.cost import ChatCost, Example, open_tokens

_SMALL_MODEL = 10**9  # weights, up to which a large batch fits any machine
_TOP_K = 50  # as `generate` takes, unless the folder says otherwise
_EXAMPLES = 3


class LocalModel:
    def __init__(self, folder: Path, tint: ServedTint | None = None, threads: int | None = None) -> None:
        """With a `tint`, `stream` gives no token without it."""
        if not any(folder.glob("*.safetensors")):
            raise InvalidInput(
                f"{folder} has no safetensors weights: save them with save_pretrained, or describe your "
                "running server with --upstream"
            )
        if threads:
            torch.set_num_threads(threads)
        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        device = "cuda" if torch.cuda.is_available() else "cpu"
        options = {"use_safetensors": True, "dtype": "auto" if device == "cuda" else torch.float32}
        try:
            self.tokenizer: Any = AutoTokenizer.from_pretrained(folder, trust_remote_code=False)
            self.model: Any = AutoModelForCausalLM.from_pretrained(folder, trust_remote_code=False, **options)
        except Exception as error:  # it raises no narrower kind
            raise InvalidInput(f"transformers cannot load {folder}: {one_line(error)}") from None
        self.model.to(device).eval()
        settings, self._turn = self.model.generation_config, threading.Lock()
        self.ends = {
            *torch.tensor(settings.eos_token_id or []).flatten().tolist(),
            self.tokenizer.eos_token_id,
        }
        self.context: int = getattr(self.model.config.get_text_config(), "max_position_embeddings", 0) or 2048
        self._top_k, self._top_p = settings.top_k or _TOP_K, settings.top_p or 1.0
        self._tint = None if tint is None else TintProcessor(tint, self.tokenizer)

    def encode(self, prompt: Prompt) -> list[int]:
        """A model without a chat template gets a plain dialogue."""
        try:
            if self.tokenizer.chat_template:
                turns = [turn.model_dump() for turn in prompt]
                text = self.tokenizer.apply_chat_template(turns, add_generation_prompt=True, tokenize=False)
            else:
                text = "".join(f"{turn.role.title()}: {turn.content}\n" for turn in prompt) + "Assistant:\n"
        except jinja2.TemplateError as error:
            raise InvalidInput(
                f"the model's chat template refuses these messages: {one_line(error)}"
            ) from None
        encoded = self.tokenizer.backend_tokenizer.encode(
            text, add_special_tokens=not self.tokenizer.chat_template
        ).ids
        if len(encoded) >= self.context:
            raise InvalidInput(
                f"the messages take {len(encoded):,} tokens, and the model's context has {self.context:,}"
            )
        return encoded

    def decode(self, tokens: Sequence[int]) -> str:
        return self.tokenizer.backend_tokenizer.decode(tokens)

    def stream(self, prompt: list[int], sampling: Sampling, client: str) -> Iterator[Piece]:
        """One request alone, so that no other can sway it. Requests take turns at each token."""
        tint, decoder = self._tint and self._tint.for_client(client), DecodeStream(skip_special_tokens=True)
        for (token,) in self._steps([prompt], sampling, [tint] if tint else []):
            yield Piece(decoder.step(self.tokenizer.backend_tokenizer, token) or "", token in self.ends)

    def sample(self, prompts: Sequence[Prompt], sampling: Sampling, *processors: Callable) -> list[list[int]]:
        """The tokens of each answer in one batch, without the one that ends it."""
        steps = self._steps(list(map(self.encode, prompts)), sampling, processors)
        return [
            [token for token in row if token >= 0 and token not in self.ends]
            for row in zip(*steps, strict=True)
        ]

    def answers(self, prompts: Sequence[Prompt], terms: ChatTerms, done: Callable[[int], None]) -> list[str]:
        texts: list[str] = []
        size = 128 if self.model.num_parameters() < _SMALL_MODEL else 16
        for start in range(0, len(prompts), size):
            sampling = Sampling(terms.answer_tokens, terms.temperature)
            texts += map(self.decode, self.sample(prompts[start : start + size], sampling))
            done(len(texts))
        return texts

    def cost(self, prompts: Sequence[Prompt], tint: ServedTint) -> ChatCost:
        """Both answers to a prompt take the same random numbers, so they part only where the tint acts."""
        terms, processor = (
            tint.secret.terms,
            TintProcessor(tint, self.tokenizer).for_client("a practice client"),
        )
        sampling, nats, changed = (
            Sampling(terms.answer_tokens, terms.temperature, seed=secrets.randbits(32)),
            [],
            [],
        )

        tinted_tokens = torch.tensor(tint.is_tinted).nonzero()[:, 0]
        variances = torch.zeros(len(tinted_tokens))

        def measured(previous: torch.LongTensor, logits: torch.FloatTensor) -> torch.Tensor:
            plain, tinted = logits.log_softmax(1), processor(previous, logits).log_softmax(1)
            nats.extend((tinted.exp() * (tinted - plain)).nansum(1).tolist())
            changed.extend((plain.argmax(1) != tinted.argmax(1)).tolist())
            chances = plain.exp().cpu()[:, tinted_tokens]
            variances.add_((chances * (1 - chances)).sum(0))
            return tinted

        both = self.sample(prompts, sampling), self.sample(prompts, sampling, measured)
        examples = [
            Example(prompt[-1].content, *map(self.decode, pair))
            for prompt, *pair in zip(prompts[:_EXAMPLES], *both, strict=False)
        ]
        plain_length, tinted_length = (sum(map(len, answers)) / len(prompts) for answers in both)
        measures = sum(nats) / len(nats), sum(changed) / len(nats), open_tokens(variances.tolist())
        return ChatCost(len(prompts), len(nats), *measures, plain_length, tinted_length, examples)

    def _steps(
        self, prompts: Sequence[list[int]], sampling: Sampling, processors: Sequence[Callable]
    ) -> Iterator[list[int]]:
        """The next token of each answer, or -1 for one that has ended and left the batch."""
        device, longest = self.model.device, max(map(len, prompts))
        fed = torch.tensor([[0] * (longest - len(own)) + own for own in prompts], device=device)
        mask = torch.tensor([[0] * (longest - len(own)) + [1] * len(own) for own in prompts], device=device)
        random = torch.Generator().manual_seed(
            secrets.randbits(63) if sampling.seed is None else sampling.seed
        )
        going, cache = torch.arange(len(prompts)), None
        for _ in range(min(sampling.max_tokens, self.context - longest)):
            chances = torch.rand(len(prompts), 1, generator=random)[going].to(device)
            with self._turn, torch.inference_mode():
                places = (mask.cumsum(1) - 1).clamp(min=0)[:, -fed.shape[1] :]
                given = self.model(
                    fed,
                    attention_mask=mask,
                    position_ids=places,
                    cache=cache,
                    use_cache=True,
                    logits_to_keep=1,
                )
                cache, logits = given.cache, given.logits[:, -1].float()
                chosen = self._chosen(
                    reduce(lambda scores, step: step(fed, scores), processors, logits), sampling, chances
                )
                tokens = torch.full((len(prompts),), -1).index_put((going,), chosen.cpu())
                left = torch.tensor(
                    [at for at, token in enumerate(chosen.tolist()) if token not in self.ends],
                    dtype=torch.long,
                )
                if 0 < len(left) < len(going):
                    cache.batch_select_indices(left.to(device))
                going, fed, mask = (
                    going[left],
                    chosen[left, None],
                    torch.nn.functional.pad(mask[left], (0, 1), value=1),
                )
            yield tokens.tolist()
            if not len(going):
                return

    def _chosen(self, logits: torch.Tensor, sampling: Sampling, chances: torch.Tensor) -> torch.Tensor:
        """`chances` holds a uniform random number for each row."""
        best, tokens = logits.topk(min(self._top_k, logits.shape[1]))
        if not best[:, 0].isfinite().all():
            raise Unavailable("the model's logits are not finite")
        if not sampling.temperature:
            return tokens[:, 0]
        probabilities = ((best - best[:, :1]).double() / sampling.temperature).softmax(1)
        top_p = self._top_p if sampling.top_p is None else sampling.top_p
        summed = (probabilities * (probabilities.cumsum(1) - probabilities <= top_p)).cumsum(1)
        return tokens.gather(1, (summed < chances * summed[:, -1:]).sum(1, keepdim=True))[:, 0]
