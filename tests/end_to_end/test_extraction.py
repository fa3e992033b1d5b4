"""PRADA over HTTP, through the real gateway, board and judge. The guide's test does the same for Knockoff."""

import numpy as np

from attacks.extraction import over_http, prada
from dawn.inference.suspect import Suspect
from experiments import models, zoo
from experiments.export import to_onnx


def test_a_prada_surrogate_is_demonstrated(party):
    owner, mnist = party(), zoo.mnist()
    owner.register(zoo.onnx("rival-cnn").read_bytes(), "--scale", "signed")
    seeds = np.concatenate([mnist.x_test[mnist.y_test == label][:10] for label in range(10)])
    with owner.start("gateway", "up", "--rate", 0.02) as gateway:
        copy = prada(over_http(owner.api(gateway.url, "thief"), 10), seeds, 6400, models.small_cnn, 20, 0)
    with owner.start("serve", to_onnx(copy, seeds[:2], owner.folder / "copy.onnx")) as served:
        found = owner.claim(Suspect(url=served.url, model="copy"))
    assert (found["outcome"], found["clients"]) == ("demonstrated", ["thief"]), found["reason"]
