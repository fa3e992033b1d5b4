"""One archive with all that a party needs for a claim: its keys, models, triggers and verdicts."""

import tarfile
import tempfile
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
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


def save(home: Home, database: Database, archive: Path, recipients: Sequence[str] = ()) -> None:
    """Safe while gateways run. With `recipients` it is an age file, which any of their keys opens."""
    if archive.exists():
        raise InvalidInput(f"{archive} exists already")
    if not any(registry.every(home)):
        raise InvalidInput(f"{home.path} has no registered model, so there is nothing to back up")
    readers = list(map(_recipient, recipients))
    # Nothing unencrypted touches the archive's folder, which may be a remote one.
    with tempfile.TemporaryDirectory(dir=home.path if readers else archive.parent) as scratch:
        staged = Home(Path(scratch))
        with closing(schema.connect(staged)) as copy:
            _copy(database, copy)
        with files.writing(archive, replace=False) as file, tempfile.TemporaryFile(dir=scratch) as plain:
            with tarfile.open(fileobj=plain if readers else file, mode="w:gz", compresslevel=1) as tar:
                tar.addfile(tarfile.TarInfo(_MARK))
                tar.add(staged.triggers, staged.triggers.name)
                for path in filter(Path.exists, _kept(home)):
                    tar.add(path, path.name)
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


def _unpack(archive: Path, identity: Path | None, folder: str) -> None:
    with archive.open("rb") as file, tempfile.TemporaryFile(dir=folder) as plain:
        try:
            if is_encrypted := file.peek(len(_AGE)).startswith(_AGE):
                if identity is None:
                    raise InvalidInput(
                        f"{archive} is encrypted: give --identity, the file with its secret key"
                    )
                _decrypt(file, plain, identity)
                plain.seek(0)
            with tarfile.open(fileobj=plain if is_encrypted else file, mode="r:gz") as tar:
                tar.getmember(_MARK)
                tar.extractall(folder, filter="data")
        except (tarfile.TarError, KeyError, EOFError):
            raise InvalidInput(f"{archive} is not a whole dawn-judge backup") from None


def restore(home: Home, database_url: str | None, archive: Path, identity: Path | None = None) -> None:
    """Into a home and a database that hold nothing yet, so that nothing can be overwritten."""
    if taken := [path for path in _kept(home) if path.exists()]:
        raise InvalidInput(f"{taken[0]} exists already: restore into an empty --home")
    with tempfile.TemporaryDirectory(dir=files.private_folder(home.path)) as scratch:
        staged = Home(Path(scratch))
        _unpack(archive, identity, scratch)
        for path in staged.path.rglob("*"):
            files.sync(path)
        with closing(schema.connect(staged)) as copy, closing(schema.connect(home, database_url)) as target:
            _copy(copy, target)
        for source, path in zip(_kept(staged), _kept(home), strict=True):
            if source.exists():
                source.rename(path).chmod(0o700 if path.is_dir() else 0o600)
    files.sync(home.path)


def _copy(source: Database, target: Database) -> None:
    with source.snapshot() as reading, target.write() as writing:
        for table in schema.metadata.sorted_tables:
            if writing.execute(sa.select(table).limit(1)).first():
                raise InvalidInput("the database is not empty: restore into a new one")
            for rows in reading.execute(sa.select(table).execution_options(yield_per=500)).partitions():
                writing.execute(table.insert(), [row._asdict() for row in rows])
