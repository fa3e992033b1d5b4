"""Run under the Python that has llama-cpp-python, with a GGUF file and a tint. It prints what it finds."""

import json
import sys

import numpy as np
from llama_cpp import Llama, LlamaGrammar

from dawn.schemes.chat.serving import ServedTint, Shifter
from dawn_judge.chat.llama_cpp import TintedLlama

path, tint = sys.argv[1:]
options = {"n_ctx": 128, "n_threads": 1, "n_threads_batch": 1, "verbose": False}
plain, tinted = Llama(path, **options), TintedLlama(path, tint, **options)
shifter = Shifter(ServedTint.read(tint), plain.n_vocab())
GRAMMAR = LlamaGrammar.from_string(r'root ::= "{\"word\": \"" [a-z]{1,12} "\"}"')


def text(model, **more):
    return model("Tell me about rain", **{"max_tokens": 24, "temperature": 0} | more)["choices"][0]["text"]


def error_of(work):
    try:
        work()
    except Exception as error:
        return type(error).__name__


found = {
    "plain": text(plain),
    "tinted": text(tinted),
    "by hand": text(
        plain, logits_processor=[lambda given, logits: shifter(logits[None], np.array(given[-1:]))[0]]
    ),
    "with a bias": text(tinted, logit_bias={5: -1.0}),
    "under a grammar": [
        text(tinted, grammar=GRAMMAR, temperature=1, seed=seed, max_tokens=40) for seed in range(5)
    ],
}
tinted.client = "a"
found["a client's"] = text(tinted)
stream, tinted.client = tinted("Tell me about rain", max_tokens=24, temperature=0, stream=True), None
found["a client's, read later"] = "".join(chunk["choices"][0]["text"] for chunk in stream)
refused = {
    "logprobs": error_of(lambda: text(tinted, logprobs=2)),
    "logits_all": error_of(lambda: TintedLlama(path, tint, logits_all=True, **options)),
}
tinted._shifter = None
print(json.dumps(found | {"refused": refused | {"a fault": error_of(lambda: text(tinted))}}))
