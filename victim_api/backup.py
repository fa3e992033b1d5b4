"""One archive with all that a party needs for a claim: its keys, models, triggers and verdicts.

Every intermediate copy is in a file without a name, so a kill leaves none behind.
"""

import hashlib
import os
import shutil
import sqlite3
import tarfile
import tempfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from gzip import BadGzipFile
from pathlib import Path, PurePosixPath
from typing import IO, Any

import pyrage
import sqlalchemy as sa

from dawn.errors import InvalidInput
from dawn.service import files
from dawn.service.database import Database
from dawn.service.home import Home
from victim_api import registry, schema

_MARK = "dawn-backup-1"  # an empty member that gives the format's version
_AGE = b"age-encryption.org/"
# Where an SQLite file's header says whether it has a write-ahead log, which would be a file with a name.
_JOURNAL_AT, _NO_LOG = 18, b"\1\1"


def _kept(home: Home) -> list[Path]:
    return [
        home.account,
        home.chain,
        home.judge,
        home.operator_key,
        home.models,
        home.verdicts,
        home.notices,
        home.proofs,
        home.filings,
        home.cases,
    ]


@contextmanager
def _nameless_database(home: Home, content: IO[bytes] | None = None) -> Iterator[tuple[Database, IO[bytes]]]:
    """A database on the home's disk, and its file. The file loses its name while it is still empty."""
    handle, name = tempfile.mkstemp(dir=home.path, prefix=".")
    with open(handle, "r+b") as file:
        try:
            connection = sqlite3.connect(name, isolation_level=None)
        finally:
            os.unlink(name)
        with closing(connection):
            if content:
                shutil.copyfileobj(content, file)
                file.flush()
                os.pwrite(handle, _NO_LOG, _JOURNAL_AT)
            with closing(schema.connect(home, connection)) as database:
                yield database, file


def save(home: Home, database: Database, archive: Path, recipients: Sequence[str] = ()) -> None:
    """Safe while gateways run. With `recipients` it is an age file, which any of their keys opens."""
    if archive.exists():
        raise InvalidInput(f"{archive} exists already")
    if not any(registry.every(home)):
        raise InvalidInput(f"{home.path} has no registered model, so there is nothing to back up")
    readers = list(map(_recipient, recipients))
    # Nothing unencrypted touches the archive's folder, which may be a remote one.
    with (
        _nameless_database(home) as (copy, copied),
        tempfile.TemporaryFile(dir=home.path) as plain,
        files.writing(archive, replace=False) as file,
    ):
        _copy(database, copy)
        with tarfile.open(fileobj=plain if readers else file, mode="w:gz", compresslevel=1) as tar:
            tar.addfile(tarfile.TarInfo(_MARK))
            tar.addfile(tar.gettarinfo(arcname=home.triggers.name, fileobj=copied), copied)
            for path in filter(Path.exists, _kept(home)):
                tar.add(path, path.name, filter=lambda member: None if "/." in member.name else member)
        if readers:
            plain.seek(0)
            pyrage.encrypt_io(plain, file, readers)


def _recipient(text: str) -> Any:
    try:
        return (pyrage.ssh if text.startswith("ssh-") else pyrage.x25519).Recipient.from_str(text.strip())
    except pyrage.RecipientError:
        raise InvalidInput("--recipient takes a public key: age1... from age-keygen, or an SSH one") from None


def _identities(path: Path) -> list[Any]:
    text = files.read_text(path)
    try:
        if "PRIVATE KEY" in text:
            return [pyrage.ssh.Identity.from_buffer(text.encode())]
        keys = [line for line in map(str.strip, text.splitlines()) if line and not line.startswith("#")]
        return [pyrage.x25519.Identity.from_str(key) for key in keys or [""]]
    except pyrage.IdentityError:
        raise InvalidInput(
            f"{path} holds no secret key of age, nor an SSH one without a passphrase"
        ) from None


def _decrypt(file: IO[bytes], plain: IO[bytes], identity: Path) -> None:
    keys = _identities(identity)
    try:
        pyrage.decrypt_io(file, plain, keys)
    except (pyrage.DecryptError, OSError) as error:
        if getattr(error, "errno", None):  # the disk's fault; a damaged stream has no number
            raise
        raise InvalidInput(f"{file.name} is damaged, or is not encrypted to the key in {identity}") from None


@contextmanager
def _opened(archive: Path, identity: Path | None, home: Home) -> Iterator[tarfile.TarFile]:
    """It has been read to its end, so a damaged one is refused before anything is written."""
    with archive.open("rb") as file, tempfile.TemporaryFile(dir=home.path) as plain:
        if is_encrypted := file.peek(len(_AGE)).startswith(_AGE):
            if identity is None:
                raise InvalidInput(f"{archive} is encrypted: give --identity, the file with its secret key")
            _decrypt(file, plain, identity)
            plain.seek(0)
        try:
            with tarfile.open(fileobj=plain if is_encrypted else file, mode="r:gz") as tar:
                if not {_MARK, home.triggers.name} <= {member.name for member in tar if member.isfile()}:
                    raise tarfile.TarError
                while tar.fileobj.read(1 << 20):  # gzip's checksum is at its end
                    pass
                yield tar
        except (tarfile.TarError, EOFError, zlib.error, BadGzipFile):
            raise InvalidInput(f"{archive} is not a whole dawn-judge backup") from None


def restore(home: Home, database_url: str | None, archive: Path, identity: Path | None = None) -> None:
    """Into a home and a database that hold nothing yet, so that nothing can be overwritten.

    The home is marked until it is whole. After a kill it refuses every other use, and this can be repeated.
    """
    with archive.open("rb") as file:
        task = hashlib.file_digest(file, lambda: hashlib.sha256(f"{database_url}\0".encode())).digest()
    if (is_resumed := home.restoring.exists()) and home.restoring.read_bytes() != task:
        raise InvalidInput(
            f"a restore of another archive, or to another database, was stopped in {home.path}: repeat that "
            "one, or restore into an empty --home"
        )
    if not is_resumed and (taken := [path for path in _kept(home) if path.exists()]):
        raise InvalidInput(f"{taken[0]} exists already: restore into an empty --home")
    files.private_folder(home.path)
    with (
        _opened(archive, identity, home) as tar,
        _nameless_database(home, tar.extractfile(home.triggers.name)) as (saved, _),
        closing(schema.connect(home, database_url)) as target,
    ):
        if not (is_empty := _is_empty(target)) and not is_resumed:
            raise InvalidInput("the database is not empty: restore into a new one")
        files.write(home.restoring, task)
        _extract(tar, home)
        if is_empty:  # otherwise the stopped restore had filled it, in one transaction
            _copy(saved, target)
    home.restoring.unlink()
    files.sync(home.path)


def _extract(tar: tarfile.TarFile, home: Home) -> None:
    wanted = {path.name for path in _kept(home)}
    for member in tar.getmembers():
        parts = PurePosixPath(member.name).parts
        is_wanted = parts and parts[0] in wanted and not any(part.startswith(".") for part in parts)
        if is_wanted and member.isfile() and (content := tar.extractfile(member)):
            files.write(home.path.joinpath(*parts), content.read(), replace=False)  # one that exists is whole


def _is_empty(database: Database) -> bool:
    with database.read() as db:
        return not any(
            db.execute(sa.select(table).limit(1)).first() for table in schema.metadata.sorted_tables
        )


def _copy(source: Database, target: Database) -> None:
    with source.snapshot() as reading, target.write() as writing:
        for table in schema.metadata.sorted_tables:
            for rows in reading.execute(sa.select(table).execution_options(yield_per=500)).partitions():
                writing.execute(table.insert(), [row._asdict() for row in rows])
