import re
from pathlib import Path

from dawn import limits


def test_the_docs_give_every_limit_with_its_value():
    page = (Path(__file__).parents[2] / "docs/limits.md").read_text()
    units = {"": 1, "KiB": limits.KIB, "MiB": limits.MIB}
    rows = re.findall(r"^\| `(\w+)` \| ([\d,]+) ?(\w*) \|", page, re.M)
    real = {
        name: value for name, value in vars(limits).items() if name.isupper() and name not in ("KIB", "MIB")
    }
    assert {name: int(number.replace(",", "")) * units[unit] for name, number, unit in rows} == real
