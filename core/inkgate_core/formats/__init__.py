"""Signature files of every supported format, read into one type: `Ink`."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from inkgate_core.formats.detect import parse_signature
from inkgate_core.formats.files import File, find_files, read_file
from inkgate_core.reading import Reading
from inkgate_schemas.errors import InkgateError
from inkgate_schemas.ink import Ink

__all__ = ["iter_signatures", "load_signature", "parse_signature", "read_signature"]


def read_signature(path: Path | str, reading: Reading | None = None) -> Ink:
    """Read one file, or raise an `InkgateError` that names it and the cause."""
    try:
        return parse_signature(read_file(Path(path)), reading)
    except InkgateError as error:
        raise InkgateError(f"{path}: {error}") from None


def load_signature(file: File, reading: Reading | None = None) -> Ink | InkgateError:
    """Read a file that `find_files` found. An error is returned, so that a caller can go on."""
    try:
        return parse_signature(file.read(), reading)
    except InkgateError as error:
        return InkgateError(f"{file.name}: {error}")


def iter_signatures(
    paths: Iterable[Path], reading: Reading | None = None
) -> Iterator[tuple[str, Ink | InkgateError]]:
    """Yield the name of each file in these files, folders and zips, with its ink or its error."""
    for path in paths:
        try:
            file = None
            for file in find_files(path):
                yield file.name, load_signature(file, reading)
            if file is None:
                raise InkgateError(f"{path}: holds no signature files")
        except InkgateError as error:
            yield str(path), error
