"""Load the processor as vLLM's model runner does, with a model's folder and a tint."""

import json
import os
import sys
from dataclasses import fields
from types import SimpleNamespace

import torch
from vllm.sampling_params import SamplingParams
from vllm.v1.worker.gpu.sample import logits_processor as runner

folder, os.environ["DAWN_TINT"] = sys.argv[1:]
NAMES = ["dawn_judge.chat.vllm:TintProcessor"]


def built(logprobs_mode="processed_logprobs"):
    """An engine needs a GPU, so its settings and its state are stood in for."""
    model = SimpleNamespace(logprobs_mode=logprobs_mode, tokenizer=folder, tokenizer_revision=None)
    state = dict.fromkeys(field.name for field in fields(runner.LogitsProcRequestState))
    state = SimpleNamespace(**state | {"device": torch.device("cpu"), "vocab_size": 50_304})
    return runner.build_custom_logits_processors(SimpleNamespace(model_config=model), state, False, NAMES)


def error_of(work):
    try:
        work()
    except Exception as error:
        return type(error).__name__


(processor,), validate = built(), runner.build_custom_logits_processors_params_validator(NAMES)
validate(SamplingParams(logprobs=2))
step = dict.fromkeys(field.name for field in fields(runner.LogitsContext))
step = runner.LogitsContext(**step | {"input_ids": torch.tensor([5, 50_000], dtype=torch.int32)})
refused = {
    "prompt_logprobs": error_of(lambda: validate(SamplingParams(prompt_logprobs=1))),
    "prompt_logprob_token_ids": error_of(lambda: validate(SamplingParams(prompt_logprob_token_ids=[5]))),
    "raw log-probabilities": error_of(lambda: built("raw_logprobs")),
}
del os.environ["DAWN_TINT"]
found = {
    "shifts": processor.apply(torch.zeros(2, 50_304), step)[:, :500].tolist(),
    "takes every request": processor.add_request(0, SamplingParams(temperature=0)),
    "refused": refused | {"no file": error_of(built)},
}
print(json.dumps(found))
