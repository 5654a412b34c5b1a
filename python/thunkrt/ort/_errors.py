"""ONNX Runtime's classes of errors, and which of them stands for each of ours."""

import re
from typing import Self

from thunkrt.errors import Error, ErrorCode


class _Status(Exception):
    status: str

    @classmethod
    def saying(cls, message: object) -> Self:
        """Programs search ONNX Runtime's messages, so ours start as those do."""
        return cls(f"[ONNXRuntimeError] : {cls.status} : {message}")


class Fail(_Status):
    status = "1 : FAIL"


class InvalidArgument(_Status):
    status = "2 : INVALID_ARGUMENT"


class NoSuchFile(_Status):
    status = "3 : NO_SUCHFILE"


class NoModel(_Status):
    status = "4 : NO_MODEL"


class EngineError(_Status):
    status = "5 : ENGINE_ERROR"


class RuntimeException(_Status):
    status = "6 : RUNTIME_EXCEPTION"


class InvalidProtobuf(_Status):
    status = "7 : INVALID_PROTOBUF"


class ModelLoaded(_Status):
    status = "8 : MODEL_LOADED"


class NotImplemented(_Status):
    status = "9 : NOT_IMPLEMENTED"


class InvalidGraph(_Status):
    status = "10 : INVALID_GRAPH"


class EPFail(_Status):
    status = "11 : EP_FAIL"


class ModelLoadCanceled(_Status):
    status = "12 : MODEL_LOAD_CANCELED"


class ModelRequiresCompilation(_Status):
    status = "13 : MODEL_REQUIRES_COMPILATION"


class NotFound(_Status):
    status = "14 : NOT_FOUND"


_BAD_INDEX = re.compile(r"\b(Gather|GatherND|ScatterElements|ScatterND) node\b")


def of_reading(error: Error) -> Exception:
    return (InvalidProtobuf if error.code == ErrorCode.DATA_LOSS else InvalidArgument).saying(error)


def of_compiling(error: Error, undefined_operators: list[str]) -> Exception:
    if error.code != ErrorCode.UNSUPPORTED:
        return Fail.saying(error)
    if not undefined_operators:
        return NotImplemented.saying(error)
    # An operator of another domain might have been registered.
    return (Fail if all("." in name for name in undefined_operators) else InvalidGraph).saying(error)


def of_running(error: Error | ValueError) -> Exception:
    code = error.code if isinstance(error, Error) else ErrorCode.INVALID_ARGUMENT
    if code == ErrorCode.CANCELLED:
        return Fail.saying("Exiting due to terminate flag being set to true.")
    return (InvalidArgument if _BAD_INDEX.search(str(error)) else Fail).saying(error)
