from contextlib import ExitStack
from functools import partial

import numpy as np
import pytest
import torch

from attacks import adversarial, extraction, removal, training
from attacks.observations import Imprints, observe
from experiments import models
from tests.attacks.other_device import DEVICE, simulated

RANDOM = np.random.default_rng(0)
ROWS, CLASSES = np.float32(RANDOM.uniform(-1, 1, (24, 1, 16, 16))), np.arange(24) % 3
BUILD = partial(models.small_cnn, (1, 16, 16), 3)


@pytest.fixture
def model(monkeypatch):
    monkeypatch.setattr(adversarial, "device", lambda: DEVICE)
    with ExitStack() as stack:
        simulated(stack)
        yield training.train(BUILD, ROWS, CLASSES, 2, 0, after_epoch=training.Plateau(ROWS, CLASSES, 1, 0))


def test_the_simulated_device_refuses_a_mixture(model):
    assert {each.device for each in model.parameters()} == {DEVICE}
    with pytest.raises(RuntimeError, match="mixes devices"):
        model(torch.tensor(ROWS))


def test_the_attacks_keep_every_tensor_on_the_models_device(model):
    predict, records = partial(training.logits, model), (ROWS, CLASSES)
    copies = [
        extraction.knockoff(predict, ROWS, BUILD, 1, 0),
        extraction.prada(predict, ROWS, 48, BUILD, 1, 0, "t-rnd"),
        removal.prune(model, 0.5),
    ]
    assert all(np.isfinite(training.logits(each, ROWS)).all() for each in copies)
    assert (
        np.allclose(observe(model, records).logits, predict(ROWS)) and Imprints(model, records)(records).any()
    )


def test_cudnn_is_made_deterministic_when_there_is_a_gpu(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    with torch.backends.cudnn.flags(deterministic=False, benchmark=True):
        assert training.device.__wrapped__().type == "cuda"
        assert torch.backends.cudnn.deterministic and not torch.backends.cudnn.benchmark
