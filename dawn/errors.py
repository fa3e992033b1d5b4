"""Every failure that a user should see. Messages are one line and never hold a key or a trigger."""


class DawnError(Exception):
    """Base of the two families below."""


class InvalidInput(DawnError):
    """The content is bad, and trying again will not help."""


class TooLarge(InvalidInput):
    """The content is past one of `dawn.limits`."""


class Unauthorized(InvalidInput):
    """The caller did not prove that it may do this."""


class NotFound(InvalidInput):
    """The thing named does not exist, or is not the caller's."""


class ErrorReported(InvalidInput):
    """A reply of status 200 says that its request failed."""


class Refused(InvalidInput):
    """Another server would not take the content of a request."""

    def __init__(self, message: str, status: int = 400) -> None:
        super().__init__(message)
        self.status = status


class Unavailable(DawnError):
    """Something could not be fetched; trying again may help."""


class Unreached(Unavailable):
    """No connection could be made."""


class ReplyLost(Unavailable):
    """The request went out, and no whole reply came back."""


class Faulted(Unavailable):
    """A server failed on this request, and may answer others."""


class Unpaid(Unavailable):
    """The caller has used up what it gets for free."""


class Throttled(Unavailable):
    """The caller must wait."""

    def __init__(self, message: str, seconds: float) -> None:
        super().__init__(message)
        self.seconds = seconds


HTTP_STATUS: dict[type[DawnError], int] = {
    TooLarge: 413,
    Unauthorized: 401,
    Unpaid: 402,
    NotFound: 404,
    Throttled: 429,
    InvalidInput: 400,
    Unavailable: 503,
}


def one_line(text: object, length: int = 300) -> str:
    """Make someone else's text safe to put in a message."""
    return " ".join("".join(c if c.isprintable() else " " for c in str(text)[:length]).split())
