"""State on disk, and files that users write."""

import fcntl
import os
import secrets
import shutil
import tomllib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO, TypeVar

import numpy as np

from dawn import limits
from dawn.errors import InvalidInput, TooLarge, one_line
from dawn.messages import Message

M = TypeVar("M", bound=Message)
ORDINARY = 0o666  # the mode of a file that holds no secret of ours


def private_folder(path: Path) -> Path:
    if not path.exists():
        private_folder(path.parent)
        path.mkdir(mode=0o700, exist_ok=True)
        sync(path.parent)
    return path


def sync(path: Path) -> None:
    """A new name survives a power cut only once its folder is synced."""
    handle = os.open(path, os.O_RDONLY)
    try:
        os.fsync(handle)
    finally:
        os.close(handle)


def write(path: Path, content: bytes, replace: bool = True, mode: int = 0o600) -> None:
    """Write whole or not at all. Without `replace` an existing file wins."""
    with suppress(FileExistsError), writing(path, replace, mode) as file:
        file.write(content)


@contextmanager
def writing(path: Path, replace: bool = True, mode: int = 0o600) -> Iterator[BinaryIO]:
    """A file that appears once it is whole. The umask applies to `mode`.

    Until then it has no name, so a kill leaves nothing. A file system without such files gets a hidden one.
    """
    if mode & 0o077:
        path.parent.mkdir(parents=True, exist_ok=True)
    hidden = private_folder(path.parent) / f".{secrets.token_hex(8)}"
    try:
        handle = os.open(path.parent, os.O_WRONLY | os.O_TMPFILE, mode)
        source = f"/proc/self/fd/{handle}"
    except (AttributeError, OSError):
        handle, source = os.open(hidden, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode), str(hidden.absolute())
    try:
        with open(handle, "wb") as file:
            yield file
            file.flush()
            os.fsync(handle)
            target = hidden if replace else path
            if source != str(target.absolute()):
                os.link(source, target, src_dir_fd=handle)  # only with a descriptor does Python follow /proc
            if replace:
                os.replace(hidden, path)
    finally:
        hidden.unlink(missing_ok=True)
    sync(path.parent)


def read_text(path: Path, most: int = limits.SETTINGS_BYTES) -> str:
    return decode(read_bytes(path, most), str(path))


def read_bytes(path: Path, most: int = limits.SETTINGS_BYTES) -> bytes:
    with path.open("rb") as file:
        is_too_large = os.fstat(file.fileno()).st_size > most  # a pipe has no size, and must be read
        content = b"" if is_too_large else file.read(most + 1)
    if is_too_large or len(content) > most:
        raise TooLarge(f"{path} is larger than {most // limits.MIB} MiB")
    return content


def decode(content: bytes, what: str) -> str:
    try:
        return content.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise InvalidInput(f"{what} is not UTF-8 text: save it as UTF-8") from None


def read(path: Path, kind: type[M], if_missing: str | None = None) -> M:
    if if_missing and not path.exists():
        raise InvalidInput(f"{path} does not exist: {if_missing}")
    return kind.parse(read_text(path), str(path))


def read_secret(path: Path, kind: type[M]) -> M:
    if path.stat().st_mode & 0o077:
        raise InvalidInput(f"other users can open {path}, which holds a key: run chmod 600 on it")
    return read(path, kind)


def read_toml(path: Path, kind: type[M], tidy: Callable[[dict[str, Any]], dict[str, Any]] = dict) -> M:
    return kind.parse(tidy(toml_of(path)), str(path))


def toml_of(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(read_text(path))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InvalidInput(f"{path} is not valid TOML: {one_line(error)}") from None


def read_array(path: Path) -> np.ndarray:
    try:
        array = np.lib.format.open_memmap(path, mode="r")
    except ValueError:
        raise InvalidInput(f"{path} is not an array of numbers saved with numpy.save") from None
    if array.dtype.kind not in "biuf" or array.ndim < 2 or not array.size:
        raise InvalidInput(f"{path} must hold numbers, one row an input")
    return array


def write_folder(path: Path, contents: dict[str, bytes]) -> None:
    """A folder that appears whole, if nobody else has made it. It clears up after a killed writer."""
    scratch, parent = path.with_name(".new"), os.open(private_folder(path.parent), os.O_RDONLY)
    try:
        fcntl.flock(parent, fcntl.LOCK_EX)
        if path.exists():
            raise InvalidInput(f"{path} was made by another process meanwhile: try again")
        shutil.rmtree(scratch, ignore_errors=True)
        for name, content in contents.items():
            write(scratch / name, content)
        scratch.rename(path)
        os.fsync(parent)
    finally:
        os.close(parent)
