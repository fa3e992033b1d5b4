import numpy as np

from attacks.lookup import Copy
from attacks.simulation import SUSPECT
from dawn import limits
from dawn.schemes.marks import sweep
from experiments.digits import digit_model, fresh_digits
from tests.judge.findings import ROBUST


def many_clients(simulation, clients, each):
    owner, rows = simulation.register(digit_model(0), mapping=ROBUST), fresh_digits(clients * each, 0)
    records = owner.records(rows)
    records["client"] = [(n // each).to_bytes(16) for n in range(len(rows))]
    drawn = np.concatenate([owner.draw(part) for part in np.split(records, clients)])
    claim, exhibits = owner.witnessed(SUSPECT, records, rows)
    return owner, (claim.model_copy(update={"sweep": True, "pooled": True}), exhibits), rows, drawn


def test_a_sweep_names_each_colluder_and_drops_the_rest_early(simulation, monkeypatch):
    monkeypatch.setattr(sweep, "_PATIENCE", 0)  # as with a thousand clients or more
    owner, filing, rows, drawn = many_clients(simulation, 200, 40)
    stolen = np.isin(np.arange(len(rows)) // 40, [3, 77, 199])
    finding = simulation.hear(
        owner, filing, Copy(simulation.model(digit_model(1)), rows[stolen], drawn[stolen])
    )[0]
    assert sorted(int(log.client, 16) for log in finding.logs if log.state == "demonstrated") == [3, 77, 199]
    assert (finding.triggers_shown - 3 * 50) / 197 < 5  # the paper's budget for an innocent client
    assert len(finding.logs) <= limits.LISTED_LOGS


def test_a_theft_split_over_many_accounts_shows_in_the_pooled_log(simulation):
    owner, filing, rows, drawn = many_clients(simulation, 300, 2)
    stolen = np.arange(len(rows)) % 6 == 0
    finding = simulation.hear(
        owner, filing, Copy(simulation.model(digit_model(1)), rows[stolen], drawn[stolen], scored=False)
    )[0]
    assert [log.client for log in finding.logs if log.state == "demonstrated"] == [None]
    assert finding.triggers_shown == len(rows)  # no trigger was asked twice


def test_a_sweep_of_an_innocent_api_names_nobody(simulation):
    owner, filing, *_ = many_clients(simulation, 100, 10)
    finding = simulation.hear(owner, filing, simulation.model(digit_model(1)))[0]
    assert (finding.outcome, finding.logs_tested) == ("not-demonstrated", 101)
