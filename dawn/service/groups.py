"""Group commit: callers who arrive while one group is being written share the next write."""

import threading
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from typing import Generic, TypeVar

Asked = TypeVar("Asked")
Result = TypeVar("Result")


class Grouped(Generic[Asked, Result]):
    """A caller who is alone waits for nobody."""

    def __init__(self, work: Callable[[list[Asked]], Sequence[Result | Exception]]) -> None:
        """`work` gives each caller's result or error. If it raises, that is the error of them all."""
        self._work, self._leading = work, threading.Lock()
        self._waiting = deque[tuple[Asked, Future[Result]]]()

    def __call__(self, asked: Asked) -> Result:
        self._waiting.append((asked, own := Future[Result]()))
        with self._leading:
            if not own.done():
                self._lead([self._waiting.popleft() for _ in range(len(self._waiting))])
        return own.result()

    def _lead(self, group: list[tuple[Asked, Future[Result]]]) -> None:
        try:
            results = self._work([asked for asked, _ in group])
        except Exception as error:
            results = [error] * len(group)
        for (_, future), result in zip(group, results, strict=True):
            if isinstance(result, Exception):
                future.set_exception(result)
            else:
                future.set_result(result)
