"""A model's bytes and external data, and getting programs for them from the cache or the compiler."""

import os
import stat
import weakref
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from thunkrt import _room
from thunkrt._compile import as_weight
from thunkrt._executable import Executable, load
from thunkrt._progress import Progress
from thunkrt.errors import Error
from thunkrt.ort import _errors
from thunkrt.ort._cache import KEY_METADATA, Cache


class Source:
    """A file is held open, since some runs need another compilation, and by then it may have been deleted."""

    def __init__(self, model: str | bytes, folder: str, files: Mapping[str, NDArray[np.uint8]]) -> None:
        """The external data of bytes is among `files`, or else in `folder`."""
        self._cache = Cache()
        self._files = dict(files)
        self._name = model if isinstance(model, str) else "the model"
        self._path = os.path.abspath(model) if isinstance(model, str) else ""
        try:
            self._contents = self._open(model) if isinstance(model, str) else model
            self._fingerprint = self._cache.fingerprint(self._contents)
        except OSError as error:
            kinds = {FileNotFoundError: _errors.NoSuchFile, IsADirectoryError: _errors.InvalidProtobuf}
            kind = kinds.get(type(error), _errors.Fail)
            raise kind.saying(f"Load model from {self._name} failed: {error.strerror}") from None
        self.description: dict[str, Any] = self._describe()
        if not self._path and self.description["external_files"]:
            self._path = os.path.abspath(os.path.join(folder, "<model>"))
        self._external_fingerprints = self._fingerprint_external_files()

    def _open(self, path: str) -> int | bytes:
        with open(path, "rb") as file:
            if not stat.S_ISREG(os.fstat(file.fileno()).st_mode):
                return file.read()
            descriptor = os.dup(file.fileno())
        weakref.finalize(self, os.close, descriptor)
        return descriptor

    def _read(self) -> bytes:
        if isinstance(self._contents, bytes):
            return self._contents
        contents = os.pread(self._contents, os.fstat(self._contents).st_size, 0)
        if self._cache.fingerprint(contents) != self._fingerprint:
            raise _errors.Fail.saying(f"{self._name} has changed since its session was made")
        return contents

    def _for_compiler(self) -> Any:
        return self._path, np.frombuffer(self._read(), np.uint8), self._files, True

    def _describe(self) -> Any:
        key = self._cache.key(self._fingerprint)
        if (description := self._cache.load_json(key)) is not None:
            return description
        _room.check_for("_compiler")
        from thunkrt import _compiler

        try:
            description = _compiler.describe_onnx(self._for_compiler())
        except Error as error:
            if self._read()[4:8] == b"ORTM":
                raise _errors.NotImplemented.saying(f"{self._name} is in the ORT format; give the .onnx") from None
            raise _errors.of_reading(error) from None
        self._cache.store_json(key, description)
        return description

    def _external_path(self, location: str) -> str | None:
        """None for one that the compiler is sure to refuse."""
        if os.path.isabs(location) or os.path.normpath(location).split(os.sep)[0] == os.pardir:
            return None
        path = os.path.join(os.path.dirname(self._path), os.path.normpath(location))
        return path if os.path.isfile(path) else None

    def _fingerprint_external_files(self) -> list[str | None]:
        def fingerprint(location: str) -> str | None:
            if location in self._files:
                return self._cache.fingerprint(self._files[location])
            if (path := self._external_path(location)) is not None:
                with suppress(OSError), open(path, "rb") as file:
                    return self._cache.fingerprint(file.fileno())
            return None

        return [*map(fingerprint, self.description["external_files"])]

    def compile(
        self, weights: Mapping[str, NDArray[Any]], num_threads: int, check: Callable[[], None], **options: Any
    ) -> Executable:
        """`options` are the compiler's, as plain data. What `check` raises ends a compilation."""
        arrays = {
            name: (str(one.dtype), one.shape, self._cache.fingerprint(one.tobytes())) for name, one in weights.items()
        }
        key = self._cache.key(self._fingerprint, self._external_fingerprints, arrays, options)
        if (executable := self._cache.load_program(key, num_threads)) is not None:
            return executable
        _room.check_for("_compiler")
        from thunkrt import _compiler

        def tick() -> None:
            check()
            progress()

        constants = [as_weight(name, array) for name, array in weights.items()]
        with Progress(f"compiling {os.path.basename(self._name)}") as progress:
            program = _compiler.compile_sources([self._for_compiler()], constants, **options, tick=tick)
        if self._fingerprint_external_files() != self._external_fingerprints:
            raise _errors.Fail.saying(f"the external data of {self._name} has changed since its session was made")
        program.metadata = {KEY_METADATA: key}
        contents = program.serialize()
        del program
        executable = load(contents, num_threads=num_threads, check_weights=False)
        self._cache.store_program(key, contents)
        return executable

    def save(self, path: str) -> None:
        """Writes the model as it is, with its external data beside it."""
        import shutil

        contents = self._read()
        if not (os.path.exists(path) and os.path.exists(self._path) and os.path.samefile(path, self._path)):
            with open(path, "wb") as file:
                file.write(contents)
        for location in self.description["external_files"]:
            if (original := self._external_path(location)) is None:
                continue
            copy = os.path.join(os.path.dirname(os.path.abspath(path)), os.path.normpath(location))
            if not os.path.exists(copy):
                os.makedirs(os.path.dirname(copy), exist_ok=True)
                shutil.copyfile(original, copy)
            elif not _have_same_contents(original, copy):
                raise FileExistsError(f"{copy} is in the way of the model's external data")


def _have_same_contents(one: str, other: str) -> bool:
    import filecmp

    return os.path.samefile(one, other) or filecmp.cmp(one, other, shallow=False)
