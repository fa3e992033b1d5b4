"""SQLite or PostgreSQL behind one interface, migrated on opening."""

import fcntl
import os
import shutil
import sqlite3
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext
from pathlib import Path
from typing import IO, Any, TypeVar

import sqlalchemy as sa
from sqlalchemy.dialects import postgresql, sqlite

from dawn import limits
from dawn.errors import InvalidInput, Unavailable, one_line
from dawn.service import files

T = TypeVar("T")
IN_MEMORY = Path(":memory:")  # for a study, on one thread
# SQLite numbers rows by itself only in a column of exactly this type.
Serial = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
# PostgreSQL ends the transaction of a paused replica before those that wait for it give up.
_TIMEOUTS = (
    f"SET LOCAL lock_timeout = {limits.LOCK_SECONDS * 1000}; "
    f"SET LOCAL idle_in_transaction_session_timeout = {limits.LOCK_SECONDS * 600}"
)
_HELD = "another process holds its lock"
_FAILURE_SECONDS = 3


class Database:
    """Create it after a fork, never before: connections cannot be shared."""

    def __init__(self, url: str | Path | sqlite3.Connection, migrations: Path, version_table: str) -> None:
        """An open connection is used as it is, by one thread, with no file beside its own."""
        parsed = _parse(IN_MEMORY if isinstance(url, sqlite3.Connection) else url)
        self._is_sqlite, self._turn = parsed.drivername == "sqlite", threading.Lock()
        self._lock_file: IO[bytes] | None = None
        self._write_failure = (0.0, "")
        arguments = (
            {"timeout": 30, "isolation_level": None}
            if self._is_sqlite
            # PgBouncer hands each transaction to any connection, which lacks our prepared statements.
            else {
                "connect_timeout": 3,
                "tcp_user_timeout": 2000 * limits.LOCK_SECONDS,
                "prepare_threshold": None,
            }
        )
        pool: dict[str, Any] = {"pool_size": 8, "max_overflow": 4, "pool_timeout": 10}
        if url is IN_MEMORY:
            pool = {"poolclass": sa.StaticPool}
        elif isinstance(url, sqlite3.Connection):
            pool = {"poolclass": sa.StaticPool, "creator": lambda: url}
        elif self._is_sqlite:
            file = Path(parsed.database or "")
            files.private_folder(file.parent)
            if not file.exists():
                file.touch(0o600)
            self._lock_file = open(f"{file}.lock", "ab", opener=_private)  # noqa: SIM115
        self.engine = sa.create_engine(parsed, hide_parameters=True, connect_args=arguments, **pool)
        if isinstance(url, sqlite3.Connection):
            with self.read() as connection:
                connection.exec_driver_sql("PRAGMA journal_mode=MEMORY")
        elif self._is_sqlite:
            sa.event.listen(self.engine, "connect", _prepare_sqlite)
        self._migrate(migrations, version_table)

    @contextmanager
    def read(self) -> Iterator[sa.Connection]:
        try:
            with self.engine.connect() as connection:
                yield connection
        except (sa.exc.DBAPIError, sa.exc.TimeoutError) as error:
            if isinstance(error, sa.exc.IntegrityError | sa.exc.ProgrammingError):
                raise
            raise _unavailable(getattr(error, "orig", error)) from None

    @contextmanager
    def write(self, durable: bool = True) -> Iterator[sa.Connection]:
        """A transaction. One that is not `durable` survives a crash, but maybe not a power cut."""
        with self._noting_failure(), self._writers_turn(), self.read() as connection:
            connection.begin()
            for statement in self._opening(connection.info, durable):
                connection.exec_driver_sql(statement)
            yield connection
            connection.commit()

    @contextmanager
    def direct(self, durable: bool = True) -> Iterator[Any]:
        """As `write`, on the driver's own cursor, for `sql` statements on the path of an answer."""
        with (
            self._noting_failure(),
            self._drivers_errors(),
            self._writers_turn(),
            closing(connection := self.engine.raw_connection()),
        ):
            cursor = connection.cursor()
            for statement in self._opening(connection.info, durable):
                cursor.execute(statement)
            yield cursor
            connection.commit()

    @contextmanager
    def _noting_failure(self) -> Iterator[None]:
        try:
            yield
        except _Failed as error:
            self._write_failure = (time.monotonic() + _FAILURE_SECONDS, str(error))
            raise

    @contextmanager
    def _drivers_errors(self) -> Iterator[None]:
        try:
            yield
        except (self.engine.dialect.loaded_dbapi.Error, sa.exc.DBAPIError, sa.exc.TimeoutError) as error:
            self.engine.dispose()  # its other connections are as dead as this one
            raise _unavailable(getattr(error, "orig", error)) from None

    def sql(self, statement: sa.ClauseElement, *columns: str) -> str:
        """Compiled once, with every value a named parameter. `columns` are those that it writes."""
        dialect = sqlite.dialect(paramstyle="named") if self._is_sqlite else self.engine.dialect
        return str(statement.compile(dialect=dialect, column_keys=list(columns) or None))

    def rows_sql(self, columns: int, rows: int) -> str:
        """The placeholders of a VALUES list. One statement is far quicker than one for each row."""
        return ",".join([f"({','.join(['?' if self._is_sqlite else '%s'] * columns)})"] * rows)

    def _opening(self, settings: dict[str, Any], durable: bool) -> Iterator[str]:
        if not self._is_sqlite:
            yield _TIMEOUTS if durable else f"{_TIMEOUTS}; SET LOCAL synchronous_commit = off"
            return
        if settings.get("durable") != durable:
            yield f"PRAGMA synchronous={'FULL' if durable else 'NORMAL'}"
            settings["durable"] = durable
        yield "BEGIN IMMEDIATE"

    @contextmanager
    def snapshot(self) -> Iterator[sa.Connection]:
        """Reads that all see the same moment."""
        with self.read() as connection:
            if self._is_sqlite:
                connection.exec_driver_sql("BEGIN")
            else:
                connection.execution_options(isolation_level="REPEATABLE READ")
            yield connection

    def take_turns(self, db: Any) -> None:
        """Wait for every other write that asked for this. SQLite's writes all take turns anyway."""
        if not self._is_sqlite:
            run = db.exec_driver_sql if isinstance(db, sa.Connection) else db.execute
            run("SELECT pg_advisory_xact_lock(1145132878)")

    def ping(self) -> None:
        """It answers, its disk has room as far as we can see, and no write has just failed."""
        if time.monotonic() < self._write_failure[0]:
            raise Unavailable(self._write_failure[1])
        if self._lock_file and shutil.disk_usage(self._lock_file.name).free < limits.FREE_BYTES:
            raise _unavailable("its disk is nearly full")
        with self.read() as connection:
            connection.exec_driver_sql("SELECT 1")

    def insert_new(self, table: sa.Table) -> sa.Insert:
        """An insert that skips rows which are there already."""
        return (sqlite if self._is_sqlite else postgresql).insert(table).on_conflict_do_nothing()

    def forget_deleted(self) -> None:
        """Overwrite SQLite's own copies of deleted rows."""
        if self._is_sqlite:
            with self._writers_turn(), self.read() as connection:
                connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)")

    def close(self) -> None:
        self.engine.dispose()
        if self._lock_file:
            self._lock_file.close()

    def _writers_turn(self) -> AbstractContextManager[None]:
        return self._file_lock(self._lock_file) if self._lock_file else nullcontext()

    @contextmanager
    def _file_lock(self, file: IO[bytes]) -> Iterator[None]:
        # SQLite's own waiting sleeps for up to 100 ms at a time, and a blocking flock has no timeout.
        started = time.monotonic()
        if not self._turn.acquire(timeout=limits.LOCK_SECONDS):
            raise _unavailable(_HELD)
        try:
            while not _locked(file):
                if (waited := time.monotonic() - started) > limits.LOCK_SECONDS:
                    raise _unavailable(_HELD)
                time.sleep(0.0005 + waited / 20)
            yield
        finally:
            fcntl.flock(file, fcntl.LOCK_UN)
            self._turn.release()

    def _migrate(self, migrations: Path, version_table: str) -> None:
        """Revisions are numbered as their files are. Alembic is slow to import, and seldom has work."""
        newest = max(int(path.stem[1:]) for path in migrations.glob("versions/v*.py"))
        with self.read() as connection:
            is_versioned = sa.inspect(connection).has_table(version_table)
            version = sa.select(sa.column("version_num", sa.Text)).select_from(sa.table(version_table))
            if is_versioned and connection.scalar(version) == str(newest):
                return

        from alembic import command
        from alembic.config import Config
        from alembic.util import CommandError

        config = Config()
        config.set_main_option("script_location", str(migrations).replace("%", "%%"))
        with self.write() as connection:
            self.take_turns(connection)
            config.attributes.update(connection=connection, version_table=version_table)
            try:
                command.upgrade(config, "head")
            except CommandError:
                raise InvalidInput(
                    "the database was written by a newer release: upgrade dawn-judge"
                ) from None


def fetch(cursor: Any, sql: str, values: dict[str, Any]) -> list[dict[str, Any]]:
    """The rows of a query in a `direct` transaction."""
    rows = cursor.execute(sql, values).fetchall()
    return [dict(zip((column[0] for column in cursor.description), row, strict=True)) for row in rows]


def _locked(file: IO[bytes]) -> bool:
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


class _Failed(Unavailable):
    pass


def _unavailable(error: object) -> Unavailable:
    return _Failed(f"the database is not available: {one_line(str(error).partition(chr(10))[0], 160)}")


def run_migrations() -> None:
    """The body of an Alembic `env.py`."""
    from alembic import context

    context.configure(**context.config.attributes)
    context.run_migrations()


def chunks(items: Sequence[T], size: int = 5000) -> Iterator[Sequence[T]]:
    """Pieces small enough for one statement's parameters."""
    return (items[start : start + size] for start in range(0, len(items), size))


def _private(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)


def _parse(url: str | Path) -> sa.URL:
    if isinstance(url, Path):
        return sa.URL.create("sqlite", database=str(url))
    try:
        parsed = sa.make_url(url)
    except (sa.exc.ArgumentError, ValueError):
        parsed = None
    if parsed and parsed.get_backend_name() in ("postgresql", "postgres"):
        return parsed.set(drivername="postgresql+psycopg")
    if parsed and parsed.drivername == "sqlite" and parsed.database:
        return parsed
    raise InvalidInput("the database must be postgresql://user:password@host/name or sqlite:///file")


def _prepare_sqlite(connection: Any, _: object) -> None:
    connection.execute("PRAGMA journal_mode=WAL")
    connection.execute("PRAGMA secure_delete=ON")
