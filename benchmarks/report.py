"""Save a measurement with the machine and the commit that gave it."""

import json
from pathlib import Path
from typing import Any

from experiments import provenance

RESULTS = Path(__file__).parent / "results"


def save(name: str, results: dict[str, Any]) -> None:
    RESULTS.mkdir(exist_ok=True)
    text = json.dumps(provenance.describe() | results, indent=1)
    (RESULTS / f"{name}.json").write_text(text + "\n")
    print(text)
