import pytest

from tests.chat.cases import protect_command, tiny_llama
from tests.support import Party


@pytest.fixture(scope="session")
def llama(tmp_path_factory):
    return tiny_llama(tmp_path_factory.mktemp("llama"))


@pytest.fixture(scope="session")
def protected(llama, tmp_path_factory):
    """An owner with no judge. Its `tint` is the exported file, and its `report` what `dawn protect` said."""
    owner = Party(tmp_path_factory.mktemp("chat-owner"))
    owner.report = owner(*protect_command(owner, llama, "--per-client"))
    owner.tint = owner.folder / "tint"
    owner("model", "export", owner.tint)
    return owner
