"""An archive of stored signatures, read one at a time as `import` commands."""

import os
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property, partial
from pathlib import Path, PurePosixPath

from msgspec.structs import asdict

from inkgate_core.corpus import MCYT_NAME, SVC_NAME, Place, place_of
from inkgate_core.formats import parse_signature
from inkgate_core.formats.files import (
    NOT_SIGNATURES,
    find_files,
    natural_order,
    printable,
    read_file,
)
from inkgate_core.formats.labels import Labels, read_labels
from inkgate_core.formats.manifest import Warn, read_manifest
from inkgate_core.reading import Reading
from inkgate_schemas.codec import from_epoch_ms
from inkgate_schemas.errors import InkgateError
from inkgate_schemas.events import Command, StoredSignature
from inkgate_schemas.ink import Ink
from inkgate_schemas.topics import DAY_MS

# Sample times from 2001 to 2096 count from 1970, as a browser's do. No pad runs for so long.
_EPOCH_TIMES_MS = (10**12, 4 * 10**12)
_LINE_FILES = (".jsonl", ".ndjson")


@dataclass
class Entry:
    """One signature of an archive. `read` must be called before the next entry is asked for."""

    name: str
    inner: PurePosixPath
    read: Callable[[], bytes]
    labels: Labels = field(default_factory=Labels)

    @cached_property
    def place(self) -> Place:
        """The signer, session and number that the file's path gives."""
        return place_of(self.inner)

    @property
    def is_forgery(self) -> bool:
        """Whether its path or its manifest marks it as a corpus's forgery."""
        try:
            marked = self.labels.is_forged()
        except InkgateError:
            # `to_command` refuses it, and says why.
            return False
        return self.place.forged and not self.labels.user_id if marked is None else marked


def find_entries(
    paths: Iterable[Path], manifest: Path | None = None, warn: Warn | None = None
) -> Iterator[Entry]:
    """Yield the signatures in files, folders and zips, and those that a manifest lists."""
    for path in paths:
        is_folder = path.is_dir()
        yield from _entries(path, PurePosixPath("" if is_folder else path.name), is_folder)
    for path, labels in read_manifest(manifest, warn) if manifest else ():
        name = printable(str(path))
        yield Entry(name, PurePosixPath(path.name), partial(read_file, path), labels)


def to_command(
    entry: Entry, number: int, reading: Reading, user_id: str | None, device_id: str
) -> Command:
    """Read the entry at a place in its archive. The two ids serve where it gives none."""
    data = entry.read()
    ink, place = parse_signature(data, reading), entry.place
    labels = entry.labels.over(read_labels(data))
    if labels.seq is not None and (labels.seq or not labels.last):
        raise InkgateError("is one of a signature's several events, and not all of it")
    if labels.is_forged():
        raise InkgateError("is marked as a forgery")
    user = labels.text("user_id") or _signer(entry.inner, place) or user_id
    if not user:
        raise InkgateError("names no user: give --user or --manifest, or a folder for each user")
    if user_id not in (None, user):
        raise InkgateError("its folder or its `user_id` names another user than --user does")
    signature = StoredSignature(
        **asdict(ink),
        signature_id=labels.text("signature_id") or _name(entry.inner),
        captured_at=labels.date() or _date(ink, place, number),
        device_id=labels.text("device_id") or device_id,
        device_model=labels.text("device_model"),
    )
    return Command(user, "import", signature=signature)


def _entries(path: Path, inner: PurePosixPath, is_folder: bool) -> Iterator[Entry]:
    """Walk a folder without listing more than one level of it at a time."""
    try:
        if is_folder:
            with os.scandir(path) as found:
                # A link to a folder could lead in a circle, so it is reported as unreadable.
                names = {one.name: one.is_dir(follow_symlinks=False) for one in found}
            for name in sorted(names, key=natural_order):
                if not NOT_SIGNATURES.fullmatch(name):
                    yield from _entries(path / name, inner / name, names[name])
        elif path.suffix.lower() == ".zip":
            yield from _members(path, inner.parent)
        elif path.suffix.lower() in _LINE_FILES:
            yield from _lines(path, inner)
        else:
            yield Entry(printable(str(path)), inner, partial(read_file, path))
    except (InkgateError, OSError) as error:
        cause = error.strerror if isinstance(error, OSError) else str(error)
        yield Entry(
            printable(str(path)), inner, partial(_fail, f"{cause}".removeprefix(f"{path}: "))
        )


def _members(path: Path, folder: PurePosixPath) -> Iterator[Entry]:
    """List a zip's signature files, by their paths from the customers' folders down.

    A zip of a folder has that folder around its customers' folders.
    """
    is_wrapped = len({file.inner.parts[0] for file, _ in find_files(path)}) == 1
    for file, read in find_files(path):
        skipped = is_wrapped and len(place_of(file.inner).signer.parts) > 1
        yield Entry(file.name, folder.joinpath(*file.inner.parts[skipped:]), read)


def _lines(path: Path, inner: PurePosixPath) -> Iterator[Entry]:
    with path.open("rb") as lines:
        for number, line in enumerate(lines, 1):
            if line.strip():
                name = printable(f"{path}:{number}")
                yield Entry(name, inner.with_stem(f"{inner.stem}-{number}"), partial(bytes, line))


def _fail(cause: str) -> bytes:
    raise InkgateError(cause)


def _signer(inner: PurePosixPath, place: Place) -> str:
    is_named = SVC_NAME.fullmatch(inner.name) or MCYT_NAME.fullmatch(inner.name)
    if len(place.signer.parts) > 1 and not is_named:
        # A wrong guess would enrol one customer with another's signatures.
        raise InkgateError("is in nested folders, of which any could be the user: give --manifest")
    return place.signer.name


def _name(inner: PurePosixPath) -> str:
    """Name a signature by its path below its user's folder, wherever the archive lies."""
    below = inner.parent.parts[1:] if not SVC_NAME.fullmatch(inner.name) else ()
    return printable("/".join([*below, inner.stem]))


def _date(ink: Ink, place: Place, number: int) -> datetime:
    """Undated ink is dated 1970, in the archive's order, so that it displaces no dated ink."""
    if ink.t and _EPOCH_TIMES_MS[0] <= ink.t[0] <= _EPOCH_TIMES_MS[1]:
        return from_epoch_ms(int(ink.t[0]))
    return from_epoch_ms(min(place.session, 364) * DAY_MS + number)
