"""The release that this judge runs, as a wheel. An accused party can then install it with no help."""

import base64
import io
import zipfile
from functools import cache
from hashlib import sha256
from importlib import metadata
from pathlib import Path

_PACKAGES = ("attacks", "dawn", "dawn_cli", "dawn_judge", "experiments", "judge", "ledger", "victim_api")
# By pattern, and never whole folders, so that no key goes out from a home that lies among them.
_DATA = (
    "dawn/pages/*.html",
    "dawn/pages/*.css",
    "dawn/schemes/marks/*.json",
    "judge/pages/templates/*.html",
    "ledger/contracts/Board.*",
    "victim_api/templates/*.html",
)
_WHEEL = "Wheel-Version: 1.0\nGenerator: dawn-judge\nRoot-Is-Purelib: true\nTag: py3-none-any\n"


def file_name() -> str:
    return f"dawn_judge-{metadata.version('dawn-judge')}-py3-none-any.whl"


@cache
def content() -> bytes:
    root, installed = Path(__file__).parents[2], metadata.distribution("dawn-judge")
    patterns = (*_DATA, *(f"{package}/**/*.py" for package in _PACKAGES))
    paths = sorted(path for pattern in patterns for path in root.glob(pattern))
    members = {path.relative_to(root).as_posix(): path.read_bytes() for path in paths}
    folder = f"dawn_judge-{installed.version}.dist-info"
    described = installed.read_text("METADATA") or installed.read_text("PKG-INFO")
    texts = {
        "METADATA": described,
        "entry_points.txt": installed.read_text("entry_points.txt"),
        "WHEEL": _WHEEL,
    }
    members |= {f"{folder}/{name}": (text or "").encode() for name, text in texts.items()}
    listed = (
        f"{name},sha256={base64.urlsafe_b64encode(sha256(data).digest()).decode().rstrip('=')},{len(data)}\n"
        for name, data in members.items()
    )
    members[f"{folder}/RECORD"] = f"{''.join(listed)}{folder}/RECORD,,\n".encode()
    with zipfile.ZipFile(packed := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    return packed.getvalue()
