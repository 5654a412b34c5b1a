"""The user's folder of compiled models.

An entry is named by a fingerprint of all that decides it, and is checked against that name when it is read. Files
appear whole, by renaming, so processes need no locks. Whatever goes wrong here is only a miss.
"""

import importlib.util
import json
import os
import re
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np

from thunkrt import _runtime
from thunkrt._executable import Executable, load
from thunkrt.errors import Error

KEY_METADATA = "thunkrt.cache_key"

_DEFAULT_LIMIT = "4G"
# Mapping saves copying, which takes a few milliseconds up to this size. But it trusts that nobody writes into the file.
_MIN_MAPPED_BYTES = 32 << 20
# Each file counts as a block at least, so that their number is bounded too.
_BLOCK_BYTES = 4096
# A draft that is this old was left by a process that was killed.
_MAX_DRAFT_SECONDS = 3600
_SECRET_BYTES = 32
# The folder may be one that holds other things.
_OWN_NAME = re.compile(r"[0-9a-f]{32}\.(thunk|json|draft)")


def _limit_bytes() -> int:
    text = os.environ.get("THUNKRT_MODEL_CACHE_SIZE") or _DEFAULT_LIMIT
    if (match := re.fullmatch(r"(\d+)([KMGT]?)", text.upper())) is None:
        raise ValueError(f"THUNKRT_MODEL_CACHE_SIZE is {text!r}, but must be a number that may end in K, M, G or T")
    return int(match[1]) << 10 * " KMGT".index(match[2] or " ")


def _folder() -> str | None:
    if chosen := os.environ.get("THUNKRT_MODEL_CACHE"):
        return None if chosen in ("0", "off") else os.path.abspath(chosen)
    for base in (os.environ.get("XDG_CACHE_HOME", ""), os.path.expanduser("~/.cache")):
        if os.path.isabs(base):
            return os.path.join(base, "thunkrt", "compiled")
    return None


def _is_ours_alone(status: os.stat_result) -> bool:
    return status.st_uid == os.geteuid() and status.st_mode & 0o022 == 0


def _compiler_identity() -> tuple[str, int, int]:
    """Builds of one version differ too. It takes no import, which would be slow."""
    spec = importlib.util.find_spec("thunkrt._compiler")
    status = os.stat(spec and spec.origin or "")
    return _runtime.version(), status.st_size, status.st_mtime_ns


class Cache:
    """The one that the environment chooses. If that is off, unusable or open to others, it holds nothing."""

    def __init__(self) -> None:
        self._limit = _limit_bytes()
        self._folder = _folder() if self._limit else None
        self._secret = b""
        try:
            self._compiler = _compiler_identity()
            if self._folder is not None:
                self._secret = self._open(self._folder)
        except OSError:
            self._compiler, self._folder = ("", 0, 0), None

    def _open(self, folder: str) -> bytes:
        os.makedirs(folder, 0o700, exist_ok=True)
        if not _is_ours_alone(os.stat(folder)):
            raise PermissionError(folder)
        path = os.path.join(folder, "fingerprint.key")
        with suppress(FileNotFoundError), open(path, "rb") as file:
            if _is_ours_alone(os.fstat(file.fileno())) and len(secret := file.read()) == _SECRET_BYTES:
                return secret
        # Of processes that start together, all must come to use the first one's.
        self._write(path, os.urandom(_SECRET_BYTES), os.replace if os.path.lexists(path) else _link_unless_taken)
        with open(path, "rb") as file:
            return file.read()

    def fingerprint(self, contents: Any) -> str:
        """Of bytes, or of the file that a descriptor is open on."""
        data = contents if isinstance(contents, int) else np.frombuffer(contents, np.uint8)
        return _runtime.fingerprint(data, self._secret).hex()

    def key(self, *parts: Any) -> str:
        return self.fingerprint(json.dumps([self._compiler, parts]).encode())

    def load_json(self, key: str) -> Any:
        with suppress(OSError, ValueError), open(self._touch(f"{key}.json"), "rb") as file:
            check, text = file.read().decode().split("\n", 1)
            if check == self.key(key, text):
                return json.loads(text)
        return None

    def store_json(self, key: str, value: Any) -> None:
        text = json.dumps(value)
        self._store(f"{key}.json", f"{self.key(key, text)}\n{text}".encode())

    def load_program(self, key: str, num_threads: int) -> Executable | None:
        with suppress(OSError, Error):
            path = self._touch(f"{key}.thunk")
            executable = load(path, num_threads=num_threads, map_file=os.path.getsize(path) >= _MIN_MAPPED_BYTES)
            if executable.metadata(KEY_METADATA) == key:
                return executable
        return None

    def store_program(self, key: str, contents: bytes) -> None:
        """The program has `key` as its KEY_METADATA."""
        self._store(f"{key}.thunk", contents)

    def _touch(self, name: str) -> str:
        """The path of an entry, which is now the last to have been used."""
        path = os.path.join(self._folder or "", name)
        if self._folder is None or not os.path.isfile(path) or not _is_ours_alone(os.stat(path)):
            raise FileNotFoundError(name)
        with suppress(OSError):
            os.utime(path, ns=(time.time_ns(),) * 2)  # The kernel's own stamps are too coarse to give an order.
        return path

    def _store(self, name: str, contents: bytes) -> None:
        if self._folder is not None and len(contents) <= self._limit:
            with suppress(OSError):
                self._write(os.path.join(self._folder, name), contents, os.replace)
                self._touch(name)
                self._trim(self._folder, name)

    @staticmethod
    def _write(path: str, contents: bytes, publish: Callable[[str, str], None]) -> None:
        # It is not flushed to the disk: what a power cut damages is noticed.
        draft = os.path.join(os.path.dirname(path), f"{os.urandom(16).hex()}.draft")
        try:
            with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as file:
                file.write(contents)
            publish(draft, path)
        finally:
            with suppress(OSError):
                os.unlink(draft)

    def _trim(self, folder: str, newest: str) -> None:
        """Keeps the entries that were used last, as far as the limit allows."""
        files = {}
        for name in filter(_OWN_NAME.fullmatch, os.listdir(folder)):
            with suppress(OSError):
                files[name] = os.stat(os.path.join(folder, name))
        room = self._limit
        for name in sorted(files, key=lambda name: (name == newest, files[name].st_mtime_ns), reverse=True):
            if name.endswith(".draft"):
                is_kept = time.time() - files[name].st_mtime < _MAX_DRAFT_SECONDS
            else:
                room -= max(files[name].st_size, _BLOCK_BYTES)
                is_kept = room >= 0
            if not is_kept:
                with suppress(OSError):
                    os.unlink(os.path.join(folder, name))


def _link_unless_taken(draft: str, path: str) -> None:
    try:
        os.link(draft, path)
    except FileExistsError:
        return
    except OSError:  # The file system has no links.
        os.replace(draft, path)
