import os
import secrets
from types import SimpleNamespace

import numpy as np
import pytest

from attacks.simulation import SimulatedCourt
from dawn.schemes import roots
from experiments.digits import digit_model, digits
from tests import peer_servers
from tests.support import Party

os.environ["DAWN_REHEARSE"] = "no"  # it is slow, so only the tests of it ask for one
_SLOW_FIXTURES = {"chain", "postgres", "trials"}


def pytest_collection_modifyitems(items):
    for item in items:
        if _SLOW_FIXTURES & set(item.fixturenames) or item.path.parent.name in (
            "end_to_end",
            "tint",
            "safety",
        ):
            item.add_marker(pytest.mark.slow)
        if item.path.parent.name in ("attacks", "experiments") or item.path.stem == "test_demo":
            item.add_marker(pytest.mark.study)


@pytest.fixture(scope="session")
def chain(tmp_path_factory):
    """A real anvil with the board on it."""
    operator = Party(tmp_path_factory.mktemp("court"))
    with operator.start("chain", "up") as service:
        yield SimpleNamespace(operator=operator, rpc=service.url)


@pytest.fixture(scope="session")
def court(chain):
    """A real judge under gunicorn, with its sandbox."""
    operator = chain.operator
    operator.write("shadow.onnx", digit_model(7))
    np.save(operator.folder / "reference.npy", digits()[0][1000:])
    aids = ("--shadows", operator.folder, "--reference", operator.folder)
    aids += ("--contact", "clerk@judge.example", "--source", "https://judge.example/dawn.whl")
    with operator.start("judge", "up", "--allow", "127.0.0.1", "--suspect-patience", 6, *aids) as judge:
        yield SimpleNamespace(operator=operator, url=judge.url, rpc=chain.rpc, file=operator.home.judge)


@pytest.fixture
def party(court, tmp_path):
    """Makes parties who have joined the judge."""
    return lambda judge_file=court.file: Party(tmp_path / secrets.token_hex(4), judge_file)


@pytest.fixture
def own_judge(chain, tmp_path):
    """The operator of a further judge on the same board, for tests that change or stop one."""
    operator = Party(tmp_path / "operator")
    operator.home.path.mkdir()
    operator.home.chain.write_bytes(chain.operator.home.chain.read_bytes())
    return operator


@pytest.fixture(scope="session")
def postgres():
    with peer_servers.postgres() as cluster:
        yield cluster


@pytest.fixture
def database_url(postgres):
    return postgres.create(f"t{secrets.token_hex(4)}")


@pytest.fixture
def simulation():
    return SimulatedCourt(0)


@pytest.fixture(scope="module")
def steady_tables():
    """Lets a court's seed alone fix its tables, for tests that pin which doubt is raised, or how many bits.

    A root also hashes the model and the design, whose last bits follow the CPU's rounding. Without this,
    each kind of CPU would run those tests under other tables.
    """
    root = roots.root
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(roots, "root", lambda model, design, salt, draw: root(bytes(32), bytes(32), salt, draw))
        yield
