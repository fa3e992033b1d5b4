"""The same shift, in transformers, llama-cpp-python and vLLM."""

import json
import os
import site
import subprocess
import sys
from pathlib import Path

import gguf
import numpy as np
import pytest
import torch
import transformers

from dawn.errors import InvalidInput
from dawn.schemes.chat.serving import ServedTint, Shifter
from dawn_judge.chat.local_model import LocalModel
from dawn_judge.chat.transformers import TintProcessor
from tests import peer_servers
from tests.chat.cases import QUESTIONS
from victim_api.chat import prompts
from victim_api.chat.completions import Sampling

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def model(llama):
    return LocalModel(llama)


def by_the_formula(tint, previous, client=None):
    """From single signs, as the judge reads them."""
    terms, tokens = tint.secret.terms, np.arange(len(tint.is_tinted))
    shift = np.zeros(len(tokens))
    for table, strength in [(tint.table(), terms.strength)] + [
        (tint.table(client), terms.client_strength)
    ] * bool(client):
        signs = sum(table.signs(np.full_like(tokens, row), tokens) for row in (0, 1 + previous % 4096))
        shift += strength * signs / np.sqrt(2) - 2 * np.log(np.cosh(strength / np.sqrt(2)))
    return shift * tint.is_tinted


@pytest.mark.parametrize("client", [None, "a"])
def test_numpy_and_pytorch_add_the_shift_of_the_formula_and_keep_a_mask(protected, model, client):
    tint, previous, logits = (
        ServedTint.read(protected.tint),
        np.array([5, 50_000]),
        np.zeros((2, 50_304), np.float32),
    )
    logits[:, 300] = -np.inf
    processor = TintProcessor(protected.tint, model.tokenizer)
    processor = processor.for_client(client) if client else processor
    wanted = logits + [np.pad(by_the_formula(tint, token, client), (0, 47)) for token in previous]
    assert np.allclose(Shifter(tint, 50_304)(logits, previous, client), wanted, atol=1e-5)
    assert np.allclose(processor(torch.tensor(previous)[:, None], torch.tensor(logits)), wanted, atol=1e-5)
    assert np.exp(wanted[0, :50_257][tint.is_tinted]).mean() == pytest.approx(1, abs=0.02)


def test_digits_and_special_tokens_are_left_alone(protected, model):
    is_tinted = ServedTint.read(protected.tint).is_tinted
    assert not is_tinted[model.tokenizer.encode("12 3<|endoftext|>")].any()
    assert is_tinted[model.tokenizer.encode("plain words, here")].all()


def test_generate_applies_it_before_top_k_as_our_own_loop_does(protected, model):
    processor, asked = TintProcessor(protected.tint, model.tokenizer), prompts.read([QUESTIONS[0], "why"])
    ours = model.sample(asked, Sampling(12, 0), processor)
    for prompt, tokens in zip(asked, ours, strict=True):
        fed = torch.tensor([model.encode(prompt)])
        made = model.model.generate(
            fed, do_sample=True, top_k=1, max_new_tokens=12, logits_processor=[processor]
        )
        assert made[0, fed.shape[1] :].tolist() == tokens
    assert ours != model.sample(asked, Sampling(12, 0))


def test_a_processor_refuses_another_tokenizer_and_a_file_that_is_no_tint(protected, model):
    other = transformers.AutoTokenizer.from_pretrained("sentence-transformers/all-MiniLM-L6-v2")
    with pytest.raises(InvalidInput, match="another tokenizer"):
        TintProcessor(protected.tint, other)
    with pytest.raises(InvalidInput):
        TintProcessor(protected.write("junk", "junk"), model.tokenizer)


def as_gguf(model, path):
    config, weights = model.model.config, model.model.state_dict()
    writer, described = gguf.GGUFWriter(path, "llama"), json.loads(model.tokenizer.backend_tokenizer.to_str())
    writer.add_context_length(128)
    writer.add_embedding_length(config.hidden_size)
    writer.add_block_count(1)
    writer.add_feed_forward_length(config.intermediate_size)
    writer.add_head_count(1)
    writer.add_layer_norm_rms_eps(config.rms_norm_eps)
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("gpt-2")
    writer.add_token_list(model.tokenizer.convert_ids_to_tokens(range(50_257)))
    writer.add_token_merges([" ".join(pair) for pair in described["model"]["merges"]])
    writer.add_eos_token_id(50_256)
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, 1)
    for name, tensor in weights.items():
        writer.add_tensor(names.get_name(name, (".weight",)), tensor[:50_257].numpy())
    for write in (writer.write_header_to_file, writer.write_kv_data_to_file, writer.write_tensors_to_file):
        write()
    writer.close()
    return path


def in_peer(script, python, *arguments, paths=()):
    folders = [Path(__file__).parents[2], *site.getsitepackages(), *paths]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(map(str, folders)), "VLLM_NO_USAGE_STATS": "1"}
    command = [python, Path(__file__).with_name(script), *arguments]
    ended = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert ended.returncode == 0, ended.stderr[-3000:]
    return json.loads(ended.stdout.splitlines()[-1])


def test_llama_cpp_tints_every_token_or_fails(protected, model, tmp_path):
    python = peer_servers.FETCHED_LLAMA / "bin/python"
    found = in_peer("with_llama_cpp.py", python, as_gguf(model, tmp_path / "tiny.gguf"), protected.tint)
    assert found["tinted"] == found["by hand"] == found["with a bias"] != found["plain"]
    assert found["a client's, read later"] == found["a client's"] != found["tinted"]
    assert all(isinstance(json.loads(text)["word"], str) for text in found["under a grammar"])
    assert len(set(found["under a grammar"])) > 1
    assert found["refused"] == {
        "logprobs": "ValueError",
        "logits_all": "InvalidInput",
        "a fault": "Unavailable",
    }


def test_vllms_own_loader_takes_the_processor_which_fails_closed(protected, llama):
    found = in_peer("with_vllm.py", sys.executable, llama, protected.tint, paths=[peer_servers.VLLM])
    tint = ServedTint.read(protected.tint)
    assert np.allclose(
        found["shifts"], [by_the_formula(tint, token)[:500] for token in (5, 50_000)], atol=1e-5
    )
    assert found["takes every request"]
    assert found["refused"] == {
        "prompt_logprobs": "VLLMValidationError",
        "prompt_logprob_token_ids": "VLLMValidationError",
        "raw log-probabilities": "InvalidInput",
        "no file": "InvalidInput",
    }
