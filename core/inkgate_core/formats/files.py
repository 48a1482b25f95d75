"""Finds the files under a path, be it a file, a folder or a zip, and bounds what is read."""

import os
import re
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO, NamedTuple

from inkgate_core.formats.labels import Labels
from inkgate_schemas.errors import InkgateError

MAX_FILE_BYTES = 16 * 2**20
# Signatures as text shrink by up to 20 times.
MAX_ZIP_RATIO = 200
NOT_SIGNATURES = re.compile(
    r"\..*|~\$.*|__MACOSX|thumbs\.db|desktop\.ini|(readme|licen[cs]e)(\.\w+)?|.*\.(md|pdf|png|jpe?g)",
    re.IGNORECASE,
)


class File(NamedTuple):
    """A signature file that was found under a path.

    `name` is for people to read, and `inner` is the path within the folder or zip.
    """

    name: str
    inner: PurePosixPath
    labels: Labels = Labels()


def read_file(path: Path) -> bytes:
    """Read a file or a pipe, up to the limit."""
    return _bounded(lambda: path.open("rb"))


def find_files(path: Path) -> Iterator[tuple[File, Callable[[], bytes]]]:
    """Yield files in natural order (2 before 10), leaving out hidden files, notes and pictures.

    Each comes with a function that reads it, to be called before the next file is asked for.
    """
    if path.is_dir():
        for inner in _wanted(_names_under(path)):
            yield _file(str(path / inner), PurePosixPath(inner)), partial(read_file, path / inner)
    elif path.suffix.lower() == ".zip":
        with _open_zip(path) as archive:
            members = {
                str(PurePosixPath(member.filename.replace("\\", "/"))): member
                for member in archive.infolist()
            }
            for inner in _wanted(inner for inner, m in members.items() if not m.is_dir()):
                read = partial(_read_member, archive, members[inner])
                yield _file(f"{path}/{inner}", PurePosixPath(inner)), read
    else:
        yield _file(str(path), PurePosixPath(path.name)), partial(read_file, path)


def natural_order(name: object) -> list[tuple[int, str]]:
    """Give a sort key that compares runs of digits as numbers."""
    parts = re.split(r"([0-9]+)", str(name).casefold())
    return [(len(p.lstrip("0")), p.lstrip("0")) if i % 2 else (0, p) for i, p in enumerate(parts)]


def printable(name: str) -> str:
    """Escape what a file's name may hold: line breaks, control codes and undecodable bytes."""
    return name if name.isprintable() else repr(name)[1:-1]


def _file(name: str, inner: PurePosixPath) -> File:
    return File(printable(name), inner)


def _names_under(folder: Path) -> Iterator[str]:
    """Give each file's path within a folder, as text, which takes far less memory than a Path."""
    for parent, _, names in os.walk(folder):
        for name in names:
            if (file := Path(parent, name)).is_file():
                yield file.relative_to(folder).as_posix()


def _wanted(paths: Iterable[str]) -> list[str]:
    kept = (path for path in paths if not any(map(NOT_SIGNATURES.fullmatch, path.split("/"))))
    return sorted(kept, key=lambda path: (natural_order(path), path.split("/")))


def _open_zip(path: Path) -> zipfile.ZipFile:
    try:
        archive = zipfile.ZipFile(path)
    except OSError as error:
        raise InkgateError(f"{path}: {error.strerror}") from None
    except (zipfile.BadZipFile, NotImplementedError, ValueError):
        raise InkgateError(f"{path}: not a zip file, or a damaged one") from None
    unpacked = sum(member.file_size for member in archive.infolist())
    if unpacked > max(MAX_FILE_BYTES, MAX_ZIP_RATIO * path.stat().st_size):
        archive.close()
        raise InkgateError(f"{path}: unpacks to more than {MAX_ZIP_RATIO} times its size")
    return archive


def _read_member(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> bytes:
    # zipfile bounds the output of these two methods only.
    if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise InkgateError("compressed by a method other than deflate: unpack the zip first")
    try:
        return _bounded(partial(archive.open, member))
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError):
        raise InkgateError("damaged or encrypted in its zip") from None


def _bounded(open_stream: Callable[[], IO[bytes]]) -> bytes:
    try:
        with open_stream() as stream:
            data = stream.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise InkgateError(error.strerror or "cannot be read") from None
    if len(data) > MAX_FILE_BYTES:
        raise InkgateError(f"larger than the limit of {MAX_FILE_BYTES // 2**20} MiB")
    return data
