"""Wire formats. Each reads and writes both directions, for servers and for callers."""

from dawn.inference.formats.file import File
from dawn.inference.formats.huggingface import HuggingFace
from dawn.inference.formats.oip import OpenInference
from dawn.inference.formats.openai import OpenAi
from dawn.inference.formats.openai_chat import OpenAiChat
from dawn.inference.formats.predictions import MLflow, TfServing
from dawn.inference.formats.rerank import Cohere
from dawn.inference.formats.template import Template
from dawn.inference.formats.text_embeddings import TextEmbeddingsInference
from dawn.inference.formats.torchserve import TorchServe
from dawn.inference.formats.wire import WireFormat

FORMATS: dict[str, WireFormat] = {
    "oip": OpenInference(binary=False),
    "oip-binary": OpenInference(binary=True),
    "tf-serving": TfServing(),
    "mlflow": MLflow(),
    "huggingface": HuggingFace(),
    "torchserve": TorchServe(),
    "openai": OpenAi(),
    "openai-chat": OpenAiChat(),
    "tei": TextEmbeddingsInference(),
    "cohere": Cohere(),
    "json": Template(),
    "file": File(),
}
