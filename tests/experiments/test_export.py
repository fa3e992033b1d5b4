import numpy as np
import pytest
import torch
from torch import nn

from dawn.inference import onnx_file
from dawn.inference.model import Model
from dawn_judge.conversion.pytorch import to_onnx

pytestmark = pytest.mark.slow


def test_a_module_in_training_mode_is_exported_as_it_predicts(tmp_path):
    module = nn.Sequential(nn.Linear(6, 20), nn.BatchNorm1d(20), nn.Dropout(), nn.Linear(20, 4))
    module(rows := torch.randn(9, 6) + 3)
    file = to_onnx(module, rows[:1], tmp_path / "model.onnx").read_bytes()
    assert module.training and [path.name for path in tmp_path.iterdir()] == ["model.onnx"]
    onnx_file.check_self_contained(file)
    assert np.allclose(Model(file)(rows.numpy()), module.eval()(rows).detach(), atol=1e-5)
    assert b"site-packages" not in file
