"""The log. Keys and triggers never reach it."""

import logging
import traceback

log = logging.getLogger("dawn")


def log_fault(error: BaseException) -> None:
    """Log where a bug struck, without its message, which could quote a trigger."""
    log.error("%s\n%s", type(error).__name__, "".join(traceback.format_tb(error.__traceback__)))
