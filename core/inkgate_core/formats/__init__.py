"""Signature files of every supported format, read into one type: `Ink`."""

from collections.abc import Callable, Iterable, Iterator
from pathlib import Path, PurePosixPath

from inkgate_core.formats.detect import parse_file, parse_json_ink, parse_signature
from inkgate_core.formats.files import File, find_files, read_file
from inkgate_core.formats.headings import listed
from inkgate_core.formats.iso_export import to_iso_record, to_iso_xml
from inkgate_core.formats.labels import read_labels
from inkgate_core.reading import Reading
from inkgate_schemas.errors import InkgateError
from inkgate_schemas.ink import Ink

__all__ = [
    "iter_signatures",
    "load_signatures",
    "parse_json_ink",
    "parse_signature",
    "read_signature",
    "to_iso_record",
    "to_iso_xml",
]


def read_signature(path: Path | str, reading: Reading | None = None) -> Ink:
    """Read one file, or raise an `InkgateError` that names it and the cause."""
    try:
        return parse_signature(read_file(Path(path)), reading)
    except InkgateError as error:
        raise InkgateError(f"{path}: {error}") from None


def iter_signatures(
    paths: Iterable[Path],
    reading: Reading | None = None,
    warn: Callable[[str], object] | None = None,
) -> Iterator[tuple[str, Ink | InkgateError]]:
    """Yield the name of each file in these files, folders and zips, with its ink or its error.

    `warn` is told of the unused columns of a file that lacks times or pen lifts.
    """
    return ((file.name, ink) for file, ink in load_signatures(paths, reading, warn))


def load_signatures(
    paths: Iterable[Path],
    reading: Reading | None = None,
    warn: Callable[[str], object] | None = None,
) -> Iterator[tuple[File, Ink | InkgateError]]:
    """As `iter_signatures`, with each file's labels and its place in its folder or zip."""
    for path in paths:
        try:
            file = None
            for file, read in find_files(path):
                try:
                    ink, unused = parse_file(data := read(), reading)
                except InkgateError as error:
                    yield file, InkgateError(f"{file.name}: {error}")
                    continue
                if warn and (names := listed(unused)):
                    lack = "times" if ink.t is None else "pen lifts"
                    warn(f"{file.name}: no column gives {lack}, and these went unused: {names}")
                yield file._replace(labels=read_labels(data)), ink
            if file is None:
                raise InkgateError(f"{path}: holds no signature files")
        except InkgateError as error:
            yield File(str(path), PurePosixPath()), error
