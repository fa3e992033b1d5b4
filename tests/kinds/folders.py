"""Small Hugging Face models of real architectures, with random weights."""

import torch
import transformers
from huggingface_hub import snapshot_download

from tests.kinds.cases import tokenizer

LABELS = {"id2label": {0: "crane", 1: "heron", 2: "crane"}}


def text_folder(folder, kind=transformers.DistilBertForSequenceClassification):
    torch.manual_seed(0)
    sizes = {"dim": 16, "hidden_dim": 16, "n_layers": 1, "n_heads": 2, "max_position_embeddings": 24}
    module = kind(transformers.DistilBertConfig(vocab_size=605, initializer_range=0.3, **sizes, **LABELS))
    with torch.no_grad():  # so that it attends evenly, and a copy can learn it from a few thousand answers
        module.base_model.transformer.layer[0].attention.q_lin.weight *= 0.1
    module.save_pretrained(folder)
    transformers.BertTokenizer(vocab=tokenizer().get_vocab(), model_max_length=24).save_pretrained(folder)
    return folder


def resnet():
    torch.manual_seed(0)
    config = transformers.ResNetConfig(embedding_size=4, hidden_sizes=[8], depths=[1], **LABELS)
    return transformers.ResNetForImageClassification(config).eval()


def minilm():
    """This one is the real model."""
    return snapshot_download(
        "sentence-transformers/all-MiniLM-L6-v2", allow_patterns=["*.json", "*.safetensors"]
    )


def bert(folder, **settings):
    torch.manual_seed(0)
    sizes = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
    config = transformers.BertConfig(vocab_size=605, initializer_range=0.4, **sizes, **settings)
    transformers.BertForSequenceClassification(config).save_pretrained(folder)
    transformers.BertTokenizer(vocab=tokenizer().get_vocab(), model_max_length=512).save_pretrained(folder)
    return folder
