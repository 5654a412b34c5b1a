"""What the compiler and the runtime raise. Arguments that do not fit raise TypeError or ValueError instead."""

from enum import IntEnum


class ErrorCode(IntEnum):
    """The codes of the C interface."""

    INVALID_ARGUMENT = 1
    NOT_FOUND = 2
    DATA_LOSS = 3
    UNSUPPORTED = 4
    RESOURCE_EXHAUSTED = 5
    CANCELLED = 6
    DEADLINE_EXCEEDED = 7
    ABORTED = 8
    INTERNAL = 9


class Error(RuntimeError):
    def __init__(self, message: str, code: int = ErrorCode.INTERNAL) -> None:
        super().__init__(message)
        self.code = ErrorCode(code)
