"""The tint in vLLM: `vllm serve ... --logits-processors dawn_judge.chat.vllm:TintProcessor`."""

import os
from typing import Any

import torch
from transformers import AutoTokenizer
from vllm.v1.worker.gpu.sample.logits_processor.interface import LogitsProcessor

from dawn.errors import InvalidInput
from dawn.schemes.chat.serving import ServedTint
from dawn_judge.chat.tensors import TensorShifter

VARIABLE = "DAWN_TINT"


class TintProcessor(LogitsProcessor):
    """Gives every request the shared tint. A request could claim any client's name, so none gets its own.

    The engine does not start without the file in DAWN_TINT, with another tokenizer, or with settings under
    which it would show untinted log-probabilities.
    """

    def __init__(self, vllm_config: Any, req_states: Any) -> None:
        model = vllm_config.model_config
        if not os.environ.get(VARIABLE):
            raise InvalidInput(f"set {VARIABLE} to the file that `dawn model export` wrote")
        if model.logprobs_mode not in ("processed_logprobs", "processed_logits"):
            raise InvalidInput("raw log-probabilities are untinted: give --logprobs-mode processed_logprobs")
        tint = ServedTint.read(os.environ[VARIABLE])
        tokenizer: Any = AutoTokenizer.from_pretrained(model.tokenizer, revision=model.tokenizer_revision)
        tint.require_vocabulary(tokenizer.convert_ids_to_tokens, len(tokenizer))
        self._shifter = TensorShifter(tint, req_states.vocab_size, req_states.device)

    @classmethod
    def validate_params(cls, sampling_params: Any) -> None:
        """No processor sees a prompt's logits, so they would leave untinted."""
        if (
            sampling_params.prompt_logprobs is not None
            or sampling_params.prompt_logprob_token_ids is not None
        ):
            raise ValueError("this model does not give the log-probabilities of a prompt")

    def apply(self, logits: torch.Tensor, ctx: Any) -> torch.Tensor:
        return self._shifter(logits, ctx.input_ids.long())
