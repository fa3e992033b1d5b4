"""An API may send back its path, model name or credential. The claimant chose those after the draw, and
could spell the table in them. So a conviction must survive without them.
"""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from itertools import chain, combinations

_QUOTE = 8  # characters in a row, which an answer shares with the description of the suspect
_PASSAGE, _HOLDERS = 24, 5  # characters in a row, and how many answers must share them
Answers = tuple[str | None, ...]


def without_echoes(answers: Sequence[str | None], described: Sequence[str]) -> set[Answers]:
    """The answers without passages that keep coming, and without their quotes of each choice of these texts.

    A passage may be an encoded echo. Every choice is taken, since a claimant could fill one text with the
    API's own unlucky words, and so make up for the echo of another.
    """
    holders = Counter(run for text in filter(None, answers) for run in dict(_runs(text, _PASSAGE)))
    passages = [_held(_runs(text or "", _PASSAGE), lambda run: holders[run] >= _HOLDERS) for text in answers]
    quotes = [
        [_held(_short_runs(text or ""), own.__contains__) for text in answers]
        for own in (dict(_short_runs(field)) for field in described)
    ]
    choices = (chosen for size in range(len(quotes) + 1) for chosen in combinations(quotes, size))
    return {tuple(map(_without, answers, passages, *chosen)) for chosen in choices}


def _without(text: str | None, *places: set[int]) -> str | None:
    dropped = set[int]().union(*places)
    return "".join(own for at, own in enumerate(text) if at not in dropped) if text and dropped else text


def _held(runs: Iterator[tuple[str, range]], is_echo: Callable[[str], bool]) -> set[int]:
    return {at for run, span in runs if is_echo(run) for at in span}


def _short_runs(text: str) -> Iterator[tuple[str, range]]:
    """Of any characters, and of letters and digits whatever lies between them."""
    return chain(_runs(text, _QUOTE), _runs(text, _QUOTE, str.isalnum))


def _runs(text: str, length: int, is_read: Callable[[str], bool] = bool) -> Iterator[tuple[str, range]]:
    """Each run of so many of the characters that are read, without case, and where it lies."""
    places = [at for at, character in enumerate(text) if is_read(character)]
    read = [text[at].lower() for at in places]
    for at in range(len(places) - length + 1):
        yield "".join(read[at : at + length]), range(places[at], places[at + length - 1] + 1)
