"""The part of a judge's measurement that anyone can work out again, from an install of the same source."""

import platform
from collections.abc import Mapping
from functools import cache
from hashlib import sha256
from importlib import metadata
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from dawn.protocol import Manifest

_PACKAGES = ("dawn", "judge", "ledger")


def manifest(settings: Mapping[str, str]) -> Manifest:
    return Manifest(
        source=source_digest(Path(__file__).parents[1]),
        python=platform.python_version(),
        libraries=_libraries(),
        settings=dict(settings),
    )


def source_digest(root: Path) -> str:
    """Over the names and contents of the judge's source files. Pages decide nothing, and are left out."""
    digest = sha256()
    paths = (
        path
        for package in _PACKAGES
        for kind in ("py", "json")
        for path in (root / package).rglob(f"*.{kind}")
    )
    for name in sorted(path.relative_to(root).as_posix() for path in paths):
        if name.split("/")[1] != "pages":
            digest.update(name.encode() + b"\0" + sha256((root / name).read_bytes()).digest())
    return digest.hexdigest()


@cache
def _libraries() -> dict[str, str]:
    """The version of each that the base install needs, at any depth."""
    versions, seen, waiting = {}, set(), [("dawn-judge", "")]
    while waiting:
        name, extra = wanted = waiting.pop()
        if wanted in seen:
            continue
        seen.add(wanted)
        described = metadata.metadata(name)
        versions[name] = described["Version"]
        for needed in map(Requirement, described.get_all("Requires-Dist") or ()):
            if needed.marker is None or needed.marker.evaluate({"extra": extra}):
                waiting += [(canonicalize_name(needed.name), own) for own in ("", *needed.extras)]
    del versions["dawn-judge"]
    return dict(sorted(versions.items()))
