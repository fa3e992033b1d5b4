"""Read prompts: a text with one on each line, or JSON Lines of messages."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from pydantic_core import from_json

from dawn import limits
from dawn.errors import InvalidInput
from dawn.inference.formats.openai_chat import Turn
from dawn.schemes.chat.design import Prompt
from dawn.service import files

Source = str | Path | Iterable[Any]  # a file, or what its lines would hold
_FORMS = 'a text, a list of messages, {"messages": [...]} or {"prompt": "..."}'
_TABLES = (".csv", ".tsv", ".parquet", ".xlsx", ".npy", ".npz")


def read(source: Source) -> list[Prompt]:
    """Each once, in their order. A conversation is cut after its user's last message."""
    if isinstance(source, str | Path):
        what, entries = str(source), _entries_of(Path(source))
    elif hasattr(source, "columns"):
        raise InvalidInput("give the column that holds the prompts, and not the whole data frame")
    else:
        what, entries = "the prompts", list(enumerate(source, 1))
    prompts = {tuple(_prompt(entry, f"{what}, line {number}")): None for number, entry in entries}
    if not prompts:
        raise InvalidInput(f"there is no prompt in {what}")
    return list(map(list, prompts))


def _entries_of(path: Path) -> list[tuple[int, Any]]:
    if path.suffix.lower() in _TABLES:
        raise InvalidInput(
            f"{path} is a table: save the prompts as text with one on each line, or as JSON Lines"
        )
    text = files.read_text(path, limits.SAMPLE_BYTES).replace("\r\n", "\n").replace("\r", "\n")
    lines = [(number, line.strip()) for number, line in enumerate(text.split("\n"), 1) if line.strip()]
    is_json = path.suffix.lower() in (".json", ".jsonl", ".ndjson")
    if not is_json and 2 * sum(line.startswith(('{"', "[{")) for _, line in lines) <= len(lines):
        return list(lines)
    return [(number, _parsed(line, f"{path}, line {number}")) for number, line in lines]


def _parsed(line: str, what: str) -> Any:
    try:
        return from_json(line)
    except ValueError:
        raise InvalidInput(f"{what} is not JSON: each line must hold one whole prompt") from None


def _prompt(entry: Any, what: str) -> Prompt:
    if isinstance(entry, dict):
        entry = entry.get("messages", entry.get("prompt"))
    if isinstance(entry, str):
        entry = [{"role": "user", "content": entry}]
    if not isinstance(entry, list) or not all(isinstance(turn, dict) for turn in entry):
        raise InvalidInput(f"{what} must be {_FORMS}")
    turns = [Turn.parse({name: turn.get(name) for name in ("role", "content")}, what) for turn in entry]
    while turns and turns[-1].role != "user":
        turns.pop()
    if not turns or not turns[-1].content.strip():
        raise InvalidInput(f"{what} has no message from a user")
    return turns
