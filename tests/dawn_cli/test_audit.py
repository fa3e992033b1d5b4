import numpy as np
import pytest
from sklearn.metrics import roc_auc_score, roc_curve

from dawn import leakage
from experiments.digits import dense, fitted
from tests.support import Party

RANDOM = np.random.default_rng(0)
CLASSES = RANDOM.integers(4, size=2400)
ROWS = np.float32(RANDOM.normal(size=(2400, 30)) + 0.3 * RANDOM.normal(size=(4, 30))[CLASSES])


@pytest.fixture(scope="module")
def owner(tmp_path_factory):
    """A model that has learnt the first 400 rows by heart, and shadows of the last 1,200."""
    party, parts = Party(tmp_path_factory.mktemp("audit")), np.split(np.arange(2400), 6)
    (party.folder / "shadows").mkdir()
    for name, part in zip(
        ("model", "shadows/0", "shadows/1", "shadows/2"), (parts[0], *parts[3:]), strict=True
    ):
        party.write(
            f"{name}.onnx", dense(fitted(ROWS[part], CLASSES[part], seed=part[0], width=128, epochs=150))
        )
    for name, part in zip(("members", "others", "strangers"), parts, strict=False):
        np.save(party.folder / f"{name}.npy", ROWS[part])
        np.savetxt(party.folder / f"{name}.txt", CLASSES[part])
    return party


def command(owner, members, truth=True, shadows=False):
    given = {"--members": f"{members}.npy", "--others": "others.npy", "--html": "audit.html"}
    given |= {"--member-truth": f"{members}.txt", "--other-truth": "others.txt"} if truth else {}
    given |= {"--shadows": "shadows"} if shadows else {}
    return (
        "audit",
        owner.folder / "model.onnx",
        *(word for flag, name in given.items() for word in (flag, owner.folder / name)),
    )


def test_an_overfitted_model_leaks_and_each_further_file_runs_a_stronger_attack(owner):
    assert [each["name"] for each in owner(*command(owner, "members", truth=False))["attacks"]] == [
        "confidence"
    ]
    found = owner(*command(owner, "members", shadows=True))
    confidence, loss, lira, rmia = found["attacks"]
    assert found["leaks"] and loss["auc"] > max(0.7, confidence["auc"]) and not found["notes"]
    assert min(lira["tpr"], rmia["tpr"]) > loss["tpr"]


def test_two_files_of_non_members_show_no_leak(owner):
    found = owner(*command(owner, "strangers", shadows=True))
    assert not found["leaks"] and all(abs(each["auc"] - 0.5) < 0.06 for each in found["attacks"])


def test_shadows_need_the_classes(owner):
    assert "need the true classes" in owner.fails(*command(owner, "members", truth=False, shadows=True))


def test_the_curve_is_scikit_learns_also_with_ties():
    truth = np.arange(3000) % 2
    scores = np.round(np.random.default_rng(1).normal(size=3000) + truth, 1)
    false, true, _ = roc_curve(truth, scores, drop_intermediate=False)
    assert leakage.Curve(truth, scores).figures() == pytest.approx(
        [roc_auc_score(truth, scores), true[false <= 0.01].max()]
    )
