"""A true claim names the right client, and survives new versions and old backups."""

import numpy as np

from dawn.inference.model import Model
from dawn.inference.suspect import Suspect
from experiments.digits import digit_model, fresh_digits
from tests.support import Party, copy_of, scores
from victim_api import registry

ROWS = fresh_digits(80, 0)


def served(owner, rows, answers):
    return owner.start("serve", owner.write("copy.onnx", copy_of(rows, answers)))


def test_a_client_who_asked_first_is_not_named_for_marks_that_a_copier_also_received(party):
    owner, own = party(), fresh_digits(80, 1)
    owner.register(digit_model(0))
    with owner.start("gateway", "up", "--rate", 1) as gateway:
        honest, copier = owner.api(gateway.url, "honest"), owner.api(gateway.url, "copier")
        scores(honest, ROWS)
        loot = scores(copier, rows := np.vstack([ROWS, own]))
        with served(owner, rows, loot) as copy:
            found = owner.claim(suspect := Suspect(url=copy.url, model="copy"))
            assert (found["outcome"], found["clients"]) == ("demonstrated", ["copier"])
            assert list(found["shared_with"]["honest"]) == ["copier"]

            scores(owner.api(gateway.url, "latecomer"), ROWS)  # it has no draw of its own
            found = owner.claim(suspect, "--client", "latecomer")
            assert (found["outcome"], found["clients"]) == ("demonstrated", [])


def test_a_reseller_who_passes_the_judges_queries_on_gets_no_honest_client_named(party):
    owner = party()
    owner.register(digit_model(0), "--noise", 0.02)
    with owner.start("gateway", "up", "--rate", 1) as gateway:
        scores(owner.api(gateway.url, "honest"), ROWS)
        found = owner.claim(owner.api(gateway.url, "reseller"))
    assert (found["outcome"], found["clients"]) == ("demonstrated", [])
    assert list(found["shared_with"]["honest"]) == ["reseller"]


def test_a_claim_tests_the_version_that_the_thief_queried(party):
    owner = party()
    owner.register(digit_model(0))
    with owner.start("gateway", "up", "--rate", 1) as gateway:
        loot = scores(api := owner.api(gateway.url), ROWS)
    owner.register(digit_model(1))
    with owner.start("gateway", "up", "--rate", 1) as gateway:
        scores(api.model_copy(update={"url": gateway.url}), fresh_digits(20, 1))
    with served(owner, ROWS, loot) as copy:
        found = owner.claim(Suspect(url=copy.url, model="copy"))
    assert (found["outcome"], found["model_version"]) == ("demonstrated", 1)
    assert [(each["model_version"], each["outcome"]) for each in found["other_cases"]] == [
        (2, "inconclusive")  # it has too few marks to clear anybody
    ]


def test_a_fresh_sample_keeps_the_old_marks_and_another_mapping_says_that_it_does_not(party):
    owner, keys = party(), set()
    for seed in range(2):
        np.save(sample := owner.folder / "sample.npy", fresh_digits(200, seed))
        owner.register(digit_model(seed), "--sample", sample)
        keys.add(registry.versions(owner.home)[-1].key)
    assert len(keys) == 1
    assert owner.register(digit_model(1), "--mapping", "identity")["keeps_marks"] is False


def test_an_older_backup_is_noticed_and_gives_the_same_marks_again(party, tmp_path):
    owner, heir, archive = party(), Party(tmp_path / "heir"), tmp_path / "backup.tar.gz"
    owner.register(digit_model(0))
    with owner.start("gateway", "up", "--rate", 1) as gateway:
        api, other = owner.api(gateway.url), owner.api(gateway.url, "other")
        owner("backup", archive)
        loot = scores(api, ROWS)
    marked = (loot.argmax(axis=1) != Model(digit_model(0))(ROWS).argmax(axis=1)).sum()

    restored = heir("restore", archive)
    with heir.start("gateway", "up", "--rate", 1) as gateway:
        again = scores(other.model_copy(update={"url": gateway.url}), ROWS)
    assert np.array_equal(again.argmax(axis=1), loot.argmax(axis=1))
    assert (restored["lost"], heir("watermark", "status")["lost"]) == (marked, 0)
    with served(heir, ROWS, loot) as copy:
        assert heir.claim(Suspect(url=copy.url, model="copy"))["outcome"] == "demonstrated"
