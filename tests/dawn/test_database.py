import secrets
import shutil
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

import judge.schema
import victim_api.schema
from dawn.errors import InvalidInput
from dawn.service.home import Home
from judge.docket import Docket
from tests import peer_servers


@pytest.mark.parametrize("kind", ["sqlite", "postgresql"])
def test_the_migrations_give_the_schemas_even_in_one_database(kind, postgres, tmp_path):
    url = (
        postgres.create(f"t{secrets.token_hex(4)}") if kind == "postgresql" else f"sqlite:///{tmp_path}/x.db"
    )
    judge.schema.connect(url).close()
    database = victim_api.schema.connect(Home(tmp_path), url)
    with database.read() as db:
        differences = compare_metadata(
            MigrationContext.configure(db), [judge.schema.metadata, victim_api.schema.metadata]
        )
    assert sorted((change, table.name) for change, table in differences) == [
        ("remove_table", "gateway_version"),
        ("remove_table", "judge_version"),
    ]
    database.close()


def test_a_database_from_a_newer_release_is_left_alone(tmp_path):
    with judge.schema.connect(tmp_path / "x.db").write() as db:
        db.execute(sa.text("UPDATE judge_version SET version_num = '999'"))
    with pytest.raises(InvalidInput, match="newer release"):
        judge.schema.connect(tmp_path / "x.db")


@pytest.mark.skipif(not shutil.which("pgbouncer"), reason="it needs PgBouncer")
def test_pgbouncer_in_transaction_mode_fails_no_statement(database_url):
    with peer_servers.pgbouncer(database_url) as url, closing(judge.schema.connect(url)) as database:
        with ThreadPoolExecutor(8) as pool:
            found = list(pool.map(Docket(database, 1).find, map(str, range(300))))
        assert found == [None] * 300
