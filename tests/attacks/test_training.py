from dataclasses import replace

import numpy as np
import pytest
import torch
from torch import nn

from attacks import training
from attacks.observations import Imprints, observe
from attacks.realignment import Aligner
from attacks.removal import prune
from attacks.training import Seeds, train
from dawn_judge.conversion.pytorch import exported
from experiments import models
from experiments.digits import digits


def fit(seeds, dropout=0.3):
    def build():
        return nn.Sequential(nn.Linear(64, 16), nn.Dropout(dropout), nn.Linear(16, 10))

    return train(build, digits()[0][:300], digits()[1][:300], 2, seeds)[0].weight


@pytest.mark.parametrize("source", ["initialisation", "order", "dropout"])
def test_each_source_of_chance_has_its_own_generator(source):
    usual = Seeds(1, 2, 3)
    other = replace(usual, **{source: 9})
    assert torch.equal(fit(usual), fit(usual)) and not torch.equal(fit(usual), fit(other))
    assert torch.equal(fit(usual, 0), fit(other, 0)) == (source == "dropout")


def test_a_remembered_training_is_read_back_and_another_is_not(tmp_path):
    with training.remembered(tmp_path):
        assert torch.equal(fit(1), fit(1)) and len(list(tmp_path.iterdir())) == 1
        assert not torch.equal(fit(1), fit(1, 0.5))


@pytest.mark.parametrize(
    ("build", "shape", "count"),
    [
        (models.mnist_3l, (1, 28, 28), 62_346),
        (models.mnist_5l, (1, 28, 28), 683_522),
        (models.cifar10_9l, (3, 32, 32), 5_852_170),
        (models.membership_cnn, (3, 32, 32), 657_080),
    ],
)
def test_the_papers_models_have_the_published_sizes(build, shape, count):
    assert sum(each.numel() for each in build(shape, 10).parameters()) == count


def test_quick_dropout_drops_its_share_and_keeps_the_mean():
    with training.seeded(0):
        dropped = models.QuickDropout(0.2)(torch.ones(64, 20, 14, 14))
    assert ((dropped == 0).float().mean(), dropped.mean()) == pytest.approx((0.2, 1), abs=0.01)


def test_pruning_zeroes_the_smallest_weights_of_a_copy():
    model = nn.Linear(20, 10)
    pruned = prune(model, 0.3).weight
    assert (pruned == 0).sum() == 60 and model.weight.all()
    assert model.weight[pruned == 0].abs().max() < pruned[pruned != 0].abs().min()


@pytest.mark.parametrize("method", ["activations and weights", "top-down", "ours"])
def test_moving_an_observation_gives_that_of_the_re_aligned_model(method):
    with training.seeded(0):
        target, shadow = (
            models.membership_cnn((3, 16, 16), 4).eval(),
            models.membership_cnn((3, 16, 16), 4).eval(),
        )
    records = np.float32(np.random.default_rng(0).normal(size=(40, 3, 16, 16))), np.arange(40) % 4
    aligner = Aligner(exported(target, torch.tensor(records[0][:3]), optimise=False), records[0])
    moved = observe(shadow, records).moved(*aligner.hidden_map(shadow, target, method))
    assert moved.array() == pytest.approx(
        observe(aligner.realigned(shadow, target, method), records).array(), abs=1e-4
    )
    shuffled = aligner.realigned(target, target, "random")
    undone = observe(shuffled, records).moved(*aligner.hidden_map(shuffled, target, method))
    assert undone.hidden == pytest.approx(observe(target, records).hidden, abs=1e-4)
    assert Imprints(shuffled, records)(records) == pytest.approx(
        Imprints(target, records)(records), rel=0.05, abs=0.05
    )
