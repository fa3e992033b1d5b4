"""A sentence-transformers model gives the library's own vectors, from its folder or its ONNX file."""

import json
import shutil

import numpy as np
import pytest
import torch
import transformers
from sentence_transformers import SentenceTransformer
from sentence_transformers.sentence_transformer import modules

from dawn.errors import InvalidInput
from dawn_judge.conversion import folders
from dawn_judge.conversion.pytorch import exported
from tests.kinds.cases import Served, phrases, tokenizer
from victim_api.intake.models import Options, read

TEXTS = [" ".join(phrases()[0][:count]) for count in (1, 20, 60)]  # of under 128 tokens, under 256, and more


class Encoder(torch.nn.Module):
    def __init__(self, module):
        super().__init__()
        self.module = module

    def forward(self, input_ids, attention_mask):
        return self.module(input_ids=input_ids, attention_mask=attention_mask).last_hidden_state


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    """As on the hub: its length is 256, and its tokenizer.json was last used with 128."""
    torch.manual_seed(0)
    folder, sizes = tmp_path_factory.mktemp("embedder"), {"hidden_size": 16, "intermediate_size": 16}
    config = transformers.BertConfig(vocab_size=605, num_hidden_layers=1, num_attention_heads=2, **sizes)
    (module := transformers.BertModel(config).eval()).save_pretrained(folder)
    transformers.BertTokenizer(vocab=tokenizer().get_vocab(), model_max_length=512).save_pretrained(folder)
    steps = [modules.Transformer(str(folder)), modules.Pooling(16), modules.Normalize()]
    SentenceTransformer(modules=steps).save(str(folder), create_model_card=False)
    edit(folder, "sentence_bert_config.json", max_seq_length=256)
    cut = {"direction": "Right", "max_length": 128, "strategy": "LongestFirst", "stride": 0}
    edit(folder, "tokenizer.json", truncation=cut)
    ids, mask = torch.full((3, 6), 9), (torch.arange(6) < torch.tensor([[6], [3], [2]])).long()
    module.set_attn_implementation("eager")
    names = {"inputs": ("input_ids", "attention_mask"), "output": "last_hidden_state"}
    (folder / "onnx").mkdir()
    (folder / "onnx/model.onnx").write_bytes(exported(Encoder(module).eval(), (ids, mask), **names))
    return folder


@pytest.fixture
def folder(original, tmp_path, monkeypatch):
    monkeypatch.setenv("DAWN_CACHE", str(tmp_path / "cache"))
    return shutil.copytree(original, tmp_path / "model")


def edit(folder, name, **settings):
    (folder / name).write_text(json.dumps(json.loads((folder / name).read_text()) | settings))


def from_file(folder, pooling="mean"):
    return read(folder / "onnx/model.onnx", Options(embedding=pooling)).model


def assert_agrees(model, folder):
    right = SentenceTransformer(str(folder), device="cpu").encode(TEXTS)
    ours = model(model.input_kind.rows(TEXTS))
    assert ours.shape == right.shape and np.allclose(ours, right, atol=1e-5)


def test_the_file_takes_its_folders_length_and_is_normalised(folder):
    assert_agrees(from_file(folder), folder)


def test_a_shorter_vector_and_another_length_are_applied(folder):
    edit(folder, "config_sentence_transformers.json", truncate_dim=6)
    edit(folder, "sentence_bert_config.json", processing_kwargs={"text": {"max_length": 40}})
    assert_agrees(from_file(folder), folder)
    assert_agrees(read(folders.onnx_of(folder), Options()).model, folder)


def test_what_is_not_applied_is_refused(folder):
    with pytest.raises(InvalidInput, match="pools by mean"):
        from_file(folder, "first")
    dense = {"idx": 3, "name": "3", "path": "3_Dense", "type": "sentence_transformers.models.Dense"}
    (folder / "modules.json").write_text(
        json.dumps([*json.loads((folder / "modules.json").read_text()), dense])
    )
    with pytest.raises(InvalidInput, match="step Dense"):
        from_file(folder)
    edit(folder, "sentence_bert_config.json", do_lower_case=True)
    with pytest.raises(InvalidInput, match="do_lower_case"):
        from_file(folder)


def test_dense_steps_prompts_and_the_last_token(folder, tmp_path):
    torch.manual_seed(0)
    steps = [modules.Transformer(str(folder)), modules.Pooling(16, "lasttoken"), modules.Dense(16, 12)]
    steps += [modules.Normalize(), modules.Dense(12, 8, bias=False, activation_function=None)]
    prompts = {"query": "the value of ", "document": "an object is "}
    library = SentenceTransformer(modules=steps, prompts=prompts, default_prompt_name="query", device="cpu")
    library.save(str(other := tmp_path / "other"), create_model_card=False)
    served = Served(tmp_path, folders.onnx_of(other).read_bytes())
    assert_agrees(served.prepared.model, other)
    given = served.post("/embed", {"inputs": TEXTS, "prompt_name": "document", "normalize": False})
    assert np.allclose(given, library.encode(TEXTS, prompt_name="document"), atol=1e-5)
    assert "document, query" in served.refuses("/embed", inputs="a", prompt_name="passage")


def test_an_onnx_file_gets_its_folders_default_prompt(folder):
    edit(folder, "config_sentence_transformers.json", prompts={"query": "the "}, default_prompt_name="query")
    assert_agrees(from_file(folder), folder)
