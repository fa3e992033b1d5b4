"""The convolutional networks that stand in for a thief of an image model."""

import numpy as np
import pytest

from attacks.simulated_gateway import SimulatedGateway
from dawn import inputs
from dawn.inputs.spec import InputSpec
from dawn.schemes.tint import networks
from experiments.digits import random_linear
from victim_api.intake.training_sample import TrainingSample
from victim_api.tint import rehearsal

pytestmark = pytest.mark.usefixtures("steady_tables")
RANGE = {"range": np.float32([0, 1])}


def kind_of(shape):
    return inputs.of(InputSpec(name="image", datatype="float32", shape=shape))


@pytest.mark.parametrize("shape", [(3, 32, 32), (70, 45, 3), (28, 28)])
def test_each_window_is_a_square_of_neighbouring_pixels(shape):
    kind = kind_of(shape)
    down_axis = 1 if shape[0] == 3 else 0
    for axis in (down_axis, down_axis + 1):
        image = np.indices(shape)[axis].astype(np.float32) / 100
        patches = kind.flat(image[None], RANGE)[0][kind.windows()]
        assert {len(np.unique(patch.round(4))) for patch in patches.reshape(-1, patches.shape[2])} == {5}


def test_a_convolutional_network_finds_a_bar_anywhere_where_a_dense_one_does_not():
    random, kind = np.random.default_rng(0), kind_of((24, 24))
    images, is_upright = np.float32(random.random((1500, 24, 24)) / 2), random.integers(2, size=1500)
    for image, upright, (down, across) in zip(
        images, is_upright, random.integers(2, 16, (1500, 2)), strict=True
    ):
        image[down : down + 1 + 4 * upright, across : across + 5 - 4 * upright] = 1
    rows, wanted = kind.flat(images, RANGE), np.eye(2)[is_upright]

    def accuracy(windows):
        copy = networks.distil(rows[:1000], wanted[:1000], (16, 16, 16), 25, random, windows=windows)
        return (copy(rows[1000:]).argmax(axis=1) == is_upright[1000:]).mean()

    assert accuracy(kind.windows()) > max(0.9, accuracy(None) + 0.1)


def test_an_image_model_is_rehearsed_with_convolutional_copies(simulation):
    random = np.random.default_rng(0)
    sample = np.float32(random.random((2400, 1, 16, 16)))
    owner = simulation.register(random_linear((1, 16, 16), 4))
    gateway = SimulatedGateway(simulation, owner)
    design = gateway.tint(TrainingSample(sample, probes=sample[:400])).design
    done = rehearsal.of(gateway.card, owner.model, design, sample, None, random, print, (owner.model, None))
    assert all("convolutional" in copy.name and copy.agreement > 0.5 for copy in done.copies)
    assert len(design.references) == 4
