"""A file that a user gave us, uploaded or on disk, and the limits on its size."""

import hashlib
import io
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import BinaryIO

from bridge.core import DamagedError, InputError, MissingError, TooLargeError, UnavailableError

GB = 2**30
MAX_UPLOAD_BYTES = GB
MAX_UNPACKED_BYTES = 2 * GB
TEXT_CELL_BYTES = 16  # the least that a cell of text takes in memory
MAX_COLUMNS = 20_000  # of a table, or named arrays in a file
MAX_ROWS = 20_000_000  # scoring takes about 100 bytes for each, however narrow it is
ROW_BYTES = 2  # a larger file may hold one row for this many of its bytes
LOCAL_GROWTH = 20  # a local file may unpack to this many times its size, where that is more than the above


@dataclass(frozen=True)
class Source:
    name: str
    content: bytes | Path

    def __post_init__(self) -> None:
        if self.size == 0:
            raise self.empty(" (0 bytes)")
        if isinstance(self.content, bytes) and self.size > MAX_UPLOAD_BYTES:
            raise TooLargeError(f"{self.name} is over the upload limit of 1 GB.", "Give its path on the command line.")

    @classmethod
    def at(cls, path: str | Path) -> "Source":
        path = Path(path).expanduser()
        if not path.is_file():
            raise MissingError(f"There is no file at {path}.", "Check the path.")
        return cls(path.name, path)

    @property
    def suffix(self) -> str:
        return Path(self.name).suffix.lower()

    @property
    def size(self) -> int:
        return len(self.content) if isinstance(self.content, bytes) else self.content.stat().st_size

    @cached_property
    def digest(self) -> str:
        with self.open() as stream:
            return hashlib.file_digest(stream, "sha256").hexdigest()  # type: ignore[call-overload]

    def open(self) -> BinaryIO:
        return io.BytesIO(self.content) if isinstance(self.content, bytes) else self.content.open("rb")

    def read(self, n_bytes: int = -1) -> bytes:
        with self.open() as stream:
            return stream.read(n_bytes)

    def empty(self, how: str = ": it has no rows") -> DamagedError:
        return DamagedError(f"{self.name} is empty{how}.", "Check that the script finished writing it.")

    def check_unpacked(self, n_bytes: int) -> None:
        """Refuse a file that declares more than it may unpack to, before the memory is taken."""
        if n_bytes <= MAX_UNPACKED_BYTES:
            return
        local = isinstance(self.content, Path)
        limit = max(MAX_UNPACKED_BYTES, LOCAL_GROWTH * self.size if local else 0)
        if n_bytes > limit:
            raise TooLargeError(
                f"{self.name} is too large: it would unpack to {n_bytes / GB:,.1f} GB, and the limit is "
                f"{limit / GB:,.1f} GB.",
                "If the data really is that large, save it dense and uncompressed, and give its path on the command "
                "line.",
            )

    def check_width(self, n_columns: int) -> None:
        if n_columns > MAX_COLUMNS:
            raise TooLargeError(
                f"{self.name} has {n_columns:,} columns, and the limit is {MAX_COLUMNS:,}.",
                "Save one row for each node, and a wide matrix as one array in an .npz.",
            )

    def check_length(self, n_rows: int) -> None:
        """Refuse a small file that declares very many rows. They may fit in memory, but the work on them would not."""
        if n_rows > (limit := max(MAX_ROWS, self.size // ROW_BYTES)):
            raise TooLargeError(
                f"{self.name} is too large: it would unpack to {n_rows:,} rows, and the limit for a file of its size "
                f"is {limit:,}.",
                "Save fewer rows or, if the data really is that large, save it uncompressed as .npz.",
            )

    def open_archive(self) -> zipfile.ZipFile:
        """Open a zip container. Its reader stops at the sizes that are declared, and those are checked."""
        archive = zipfile.ZipFile(io.BytesIO(self.content) if isinstance(self.content, bytes) else self.content)
        self.check_unpacked(sum(member.file_size for member in archive.infolist()))
        return archive

    def unzipped(self, is_wanted: Callable[[str], object]) -> list["Source"]:
        """Return the files in a zip whose names, without their folders, are wanted. Any other file is its own."""
        if self.suffix != ".zip":
            return [self]
        with self.parsing("a zip file"), self.open_archive() as archive:
            members = [(PurePosixPath(member).name, member) for member in archive.namelist()]
            return [Source(name, archive.read(member)) for name, member in members if is_wanted(name)]

    @contextmanager
    def parsing(self, kind: str) -> Iterator[None]:
        """Turn whatever a parser raises on a bad file into an InputError; they raise a dozen types."""
        try:
            yield
        except InputError:
            raise
        except PermissionError as error:
            raise UnavailableError(f"{self.name} may not be read.", "Check its permissions.") from error
        except MemoryError as error:
            raise TooLargeError(f"{self.name} is too large for this machine's memory.", "Save fewer rows.") from error
        except Exception as error:
            raise DamagedError(
                f"{self.name} is damaged or truncated, or is not {kind}.", "Save or copy it again."
            ) from error
