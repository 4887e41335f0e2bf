"""A user's file as the value of a setting."""

import os
import re
from functools import partial
from hashlib import sha256
from importlib import import_module
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pydantic import PlainSerializer, PlainValidator

from nrsim.errors import NrsimError

# The settings that name a file, each with its kind.
FILE_KINDS = {
    "gnb.codebook": "codebook",
    "ue.codebook": "codebook",
    "gnb.pattern": "pattern",
    "ue.pattern": "pattern",
    "trace.file": "trace",
    "trace.passes": "labels",
    "paths.file": "paths",
}
# By kind, its reader's module and name. They are imported when needed, since they bring pandas with them.
_READERS = {
    "codebook": ("antenna", "read_codebook"),
    "pattern": ("antenna", "read_pattern"),
    "trace": ("trace", "read_trace"),
    "labels": ("trace", "read_labels"),
    "paths": ("paths", "read_paths"),
}


class UserFile:
    """It is read when it is named, and its content travels with the scenario. Two of equal content are equal.

    A stored scenario holds just `path #digest`, so that its results open without the file.
    """

    def __init__(self, kind: str, path: str, digest: str | None = None, **options: Any) -> None:
        self.kind = kind
        self.path = path
        self.options = options
        self._content: Any = None
        self.digest = digest or self._read()

    @classmethod
    def of(cls, kind: str, value: Any, **options: Any) -> UserFile:
        """The `options` go to its reader."""
        if isinstance(value, UserFile):
            return cls(kind, value.path, **options) if options and options != value.options else value
        if not isinstance(value, str | os.PathLike):
            raise NrsimError(f"give the name of a file, not {value!r:.40}")
        if stored := re.fullmatch(r"(.*) #([0-9a-f]{16})", os.fspath(value)):
            return cls(kind, stored[1], stored[2], **options)
        return cls(kind, str(Path(value).expanduser().absolute()), **options)

    @property
    def content(self) -> Any:
        if not self.path:
            raise NrsimError(f"the {self.kind} file is the ground truth, which a plugin is not shown.")
        if self._content is None and self._read() != self.digest:
            self._content = None
            raise NrsimError(f"{self.path} has changed since this scenario was stored. Name the file again.")
        return self._content

    @property
    def is_read(self) -> bool:
        return self._content is not None

    def sealed(self) -> UserFile:
        """A copy that has the digest, but cannot give the content."""
        return UserFile(self.kind, "", self.digest)

    def _read(self) -> str:
        module, name = _READERS[self.kind]
        self._content = content = getattr(import_module(f"nrsim.files.{module}"), name)(Path(self.path), **self.options)
        total = sha256()
        for part in content if isinstance(content, tuple) else [content]:
            array = np.asarray("" if part is None else part)
            total.update(repr(array.shape).encode())
            total.update(
                np.ascontiguousarray(array.astype(str) if array.dtype == object else array).view(np.uint8).data
            )
        return total.hexdigest()[:16]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, UserFile) and (self.digest, bool(self.path)) == (other.digest, bool(other.path))

    def __hash__(self) -> int:
        return hash(self.digest)

    def __deepcopy__(self, _: Any) -> UserFile:
        return self  # it never changes, and its content may be large

    def __repr__(self) -> str:
        return f"{self.path} #{self.digest}"


_STORED = PlainSerializer(lambda file, info: repr(file) if info.mode == "json" and file else file)
CodebookFile = Annotated[UserFile, PlainValidator(partial(UserFile.of, "codebook")), _STORED]
PatternFile = Annotated[UserFile, PlainValidator(partial(UserFile.of, "pattern")), _STORED]
TraceFile = Annotated[UserFile, PlainValidator(partial(UserFile.of, "trace")), _STORED]
LabelFile = Annotated[UserFile, PlainValidator(partial(UserFile.of, "labels")), _STORED]
PathFile = Annotated[UserFile, PlainValidator(partial(UserFile.of, "paths")), _STORED]
