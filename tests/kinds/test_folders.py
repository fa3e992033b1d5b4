"""Hugging Face folders: small ones of real architectures."""

import io
import json

import numpy as np
import pytest
import torch
import transformers
from PIL import Image

from dawn.errors import InvalidInput
from dawn.inference.model import Model
from dawn.inputs import pixels
from dawn.inputs.kind import Preparation
from dawn_judge.conversion import folders
from dawn_judge.conversion.pytorch import to_onnx
from tests.kinds.cases import Served
from tests.kinds.folders import resnet, text_folder

pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def own_cache(monkeypatch, tmp_path):
    monkeypatch.setenv("DAWN_CACHE", str(tmp_path / "cache"))


def test_a_text_folder_answers_as_its_pipeline_does_and_is_converted_once(tmp_path):
    folder, texts, notes = text_folder(tmp_path / "My model"), ["The value", "of a name " * 20], []
    paths = [folders.onnx_of(folder, notes.append) for _ in range(2)]
    assert len(notes) == 1 and paths[0] == paths[1] and paths[0].name == "My-model.onnx"
    theirs = transformers.pipeline("text-classification", str(folder), top_k=None, truncation=True)(texts)
    for own, expected in zip(
        Served(tmp_path, paths[0].read_bytes()).post("/", {"inputs": texts}), theirs, strict=True
    ):
        assert [(each["label"][:5], each["score"]) for each in own] == [
            (each["label"], pytest.approx(each["score"], abs=1e-4)) for each in expected
        ]


def test_an_image_folder_keeps_its_preprocessing(tmp_path):
    (module := resnet()).save_pretrained(tmp_path / "resnet")
    processor = transformers.ConvNextImageProcessorPil(
        size={"shortest_edge": 28}, image_mean=[0.1, 0.2, 0.3], resample=3
    )
    processor.save_pretrained(tmp_path / "resnet")
    model = Model(folders.onnx_of(tmp_path / "resnet").read_bytes())
    image = Image.fromarray(np.random.default_rng(0).integers(256, size=(90, 50, 3), dtype=np.uint8))
    image.save(file := io.BytesIO(), "PNG")
    rows = model.input_kind.from_files([file.getvalue()])
    assert np.allclose(
        model(rows), module(**processor(image, return_tensors="pt")).logits.detach(), atol=1e-5
    )

    # A probe that goes out as a file survives the crop.
    sent = model.input_kind.prepared(rows, Preparation(as_files=True))
    assert np.allclose(model.input_kind.from_files([pixels.encode(sent[0])]), rows)


def test_deits_preprocessing_stretches_and_then_crops(tmp_path):
    (module := resnet()).save_pretrained(tmp_path / "resnet")
    sides = {"size": {"height": 32, "width": 32}, "crop_size": {"height": 28, "width": 28}}
    (processor := transformers.DeiTImageProcessorPil(**sides)).save_pretrained(tmp_path / "resnet")
    model = Model(folders.onnx_of(tmp_path / "resnet").read_bytes())
    image = Image.fromarray(np.random.default_rng(0).integers(256, size=(90, 50, 3), dtype=np.uint8))
    image.save(file := io.BytesIO(), "PNG")
    right = module(**processor(image, return_tensors="pt")).logits.detach()
    assert np.allclose(model(model.input_kind.from_files([file.getvalue()])), right, atol=1e-5)


def test_to_onnx_takes_a_module_with_hugging_faces_outputs(tmp_path):
    module, rows = resnet(), torch.randn(2, 3, 16, 16)
    file = to_onnx(module, rows, tmp_path / "m.onnx").read_bytes()
    assert np.allclose(Model(file)(rows.numpy()), module(rows).logits.detach(), atol=1e-5)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (
            {"auto_map": {"AutoConfig": "own.Config"}, "model_type": "own"},
            "code of its own, which is never run",
        ),
        ({"architectures": ["DistilBertForSequenceClassification"]}, "lacks the weights classifier"),
        ({}, "holds DistilBertModel, but must hold a classifier"),
    ],
)
def test_a_folder_that_cannot_be_protected_is_refused(tmp_path, change, message):
    config = text_folder(tmp_path / "m", transformers.DistilBertModel) / "config.json"
    config.write_text(json.dumps(json.loads(config.read_text()) | change))
    config.with_name("own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    with pytest.raises(InvalidInput, match=message):
        folders.onnx_of(config.parent)
    assert not (tmp_path / "ran").exists()


def test_pickled_weights_are_refused(tmp_path):
    (text_folder(tmp_path / "m") / "model.safetensors").rename(tmp_path / "m/pytorch_model.bin")
    with pytest.raises(InvalidInput, match="no safetensors"):
        folders.onnx_of(tmp_path / "m")
