"""A corpus: signers, each with genuine signatures and forgeries in signing order.

A manifest may list the files. Otherwise three layouts are read, from a folder or a zip:

    SVC 2004    U7S12.TXT or USER7_12.txt: 1-10 and 11-20 are two sessions, 21-40 are forgeries
    MCYT        0007v12.fpg is genuine, 0007f12.fpg is forged; each set of five is a session
    plain       SIGNER/[genuine/][session-N/]FILE and SIGNER/forgeries/FILE, in any format
"""

import logging
import os
import re
from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path, PurePosixPath
from tempfile import TemporaryFile
from typing import Generic, NamedTuple, TypeVar

import msgspec

from inkgate_core.formats import load_signatures, parse_signature
from inkgate_core.formats.files import File, natural_order, printable, read_file
from inkgate_core.formats.labels import Labels
from inkgate_core.formats.manifest import read_manifest
from inkgate_core.reading import Reading
from inkgate_schemas.errors import InkgateError
from inkgate_schemas.ink import Ink

log = logging.getLogger(__name__)

Content = TypeVar("Content")
# A signature's id, its session, whether it is forged, and what the caller keeps of it.
Row = tuple[str, int, bool, Content]

SVC_NAME = re.compile(r"(?:U(\d{1,9})S|USER(\d{1,9})_)(\d{1,9})\.\w+", re.IGNORECASE)
MCYT_NAME = re.compile(r"(\d{4})([vf])(\d\d)\.fpg", re.IGNORECASE)
SESSION_FOLDER = re.compile(r"(?:session|visit)[-_ ]?(\d{1,9})", re.IGNORECASE)
FORGERY_FOLDER = re.compile(r"forger(y|ies)|forged|skilled", re.IGNORECASE)
GENUINE_FOLDER = re.compile(r"genuine", re.IGNORECASE)
MANIFEST_SUFFIXES = (".csv", ".tsv", ".txt")
NO_SIGNER = "not in a folder for each signer, nor named as in SVC or MCYT"


@dataclass(frozen=True)
class Specimen:
    """One signature of a corpus. `id` is unique in the corpus, and `session` counts from 1."""

    id: str
    ink: Ink
    session: int
    labels: Labels = field(default_factory=Labels)


@dataclass(frozen=True)
class Signer:
    """One person's signatures, and others' imitations of them."""

    id: str
    genuine: list[Specimen] = field(default_factory=list)
    forgeries: list[Specimen] = field(default_factory=list)


@dataclass(frozen=True)
class Corpus:
    """Signers, in the natural order of their ids."""

    name: str
    signers: list[Signer]


class Place(NamedTuple):
    """What a file's path says of its signature."""

    signer: PurePosixPath
    forged: bool
    session: int
    # From 1, where the file's name gives its place in the order of signing.
    number: int = 0


class _Found(NamedTuple, Generic[Content]):
    """What is needed of a file to name it and to put it in order."""

    forged: bool
    session: int
    number: int
    stem: str
    name: str
    content: Content


class _Listed(NamedTuple):
    """A row of a manifest, with its file read."""

    forged: bool
    session: object
    order: tuple[float, int, int]
    specimen: Specimen


def read_corpus(path: Path, reading: Reading | None = None) -> Corpus:
    """Read a folder, a zip or a manifest. A bad file is left out, with a warning."""
    if path.is_dir() or path.suffix.lower() == ".zip":
        signers, problems = read_signers([path], reading)
    elif path.is_file() and path.suffix.lower() in MANIFEST_SUFFIXES:
        signers, problems = _listed_signers(path, reading)
    else:
        cause = "a corpus is a folder or a zip, or a manifest in CSV"
        raise InkgateError(f"{path}: {cause if path.exists() else 'no such folder or zip'}")
    if loose := next((signer for signer in signers if not signer.id), None):
        signers.remove(loose)
        first = (loose.genuine + loose.forgeries)[0].id
        problems.insert(0, InkgateError(f"{first} and any beside it: {NO_SIGNER}"))
    if not signers:
        raise InkgateError(f"no corpus could be read: {problems[0] if problems else 'it is empty'}")
    for problem in problems:
        log.warning("left out %s", problem)
    return Corpus(printable(path.resolve().stem), signers)


def read_signers(
    paths: Iterable[Path], reading: Reading | None = None
) -> tuple[list[Signer], list[InkgateError]]:
    """Sort the files in these files, folders and zips by signer, and list those that are bad.

    Files whose path names no signer belong to one whose id is "", in the order given.
    """
    problems: list[InkgateError] = []
    read = ((file, (ink, file.labels)) for file, ink in readable(paths, reading, problems))
    signers = []
    for signer_id, entries in by_signer(read):
        signer = Signer(signer_id)
        for specimen_id, session, forged, (ink, labels) in entries:
            specimen = Specimen(specimen_id, ink, session, labels)
            (signer.forgeries if forged else signer.genuine).append(specimen)
        signers.append(signer)
    return signers, problems


@contextmanager
def set_aside(
    files: Iterable[tuple[File, Content]], kind: type[Content]
) -> Iterator[Iterator[tuple[str, list[Row[Callable[[], Content]]]]]]:
    """Sort files as `by_signer` does, with a function that gives each one's content in its place.

    Names and order are known only once every file has been read. So that memory stays flat, the
    contents wait until then in a temporary file that has no name.
    """
    decoder = msgspec.json.Decoder(kind)
    with TemporaryFile() as waiting:

        def put(content: Content) -> int:
            offset = waiting.tell()
            waiting.write(msgspec.json.encode(content) + b"\n")
            return offset

        def fetch(offset: int) -> Content:
            waiting.seek(offset)
            return decoder.decode(waiting.readline())

        yield (
            (signer_id, [(row[0], row[1], row[2], partial(fetch, row[3])) for row in rows])
            for signer_id, rows in by_signer((file, put(content)) for file, content in files)
        )


def each_signer(
    paths: Iterable[Path],
    reading: Reading | None,
    problems: list[InkgateError],
    *,
    forgeries: bool = False,
) -> Iterator[tuple[str, "Specimens"]]:
    """Yield what `read_signers` gives, with only one signature in memory at a time."""
    read = ((file, (ink, file.labels)) for file, ink in readable(paths, reading, problems))
    with set_aside(read, tuple[Ink, Labels]) as signers:
        for signer_id, rows in signers:
            yield signer_id, Specimens([row for row in rows if forgeries or not row[2]])


@dataclass(frozen=True)
class Specimens:
    """A signer's signatures, each of which is read when it is reached."""

    rows: list[Row[Callable[[], tuple[Ink, Labels]]]]

    def __iter__(self) -> Iterator[Specimen]:
        for specimen_id, session, _, fetch in self.rows:
            ink, labels = fetch()
            yield Specimen(specimen_id, ink, session, labels)


def _listed_signers(
    manifest: Path, reading: Reading | None
) -> tuple[list[Signer], list[InkgateError]]:
    """Read a manifest's files. A session is a `session_id`, a day, or else what the path says."""
    listed: dict[str, list[_Listed]] = {}
    problems = []
    for path, labels in read_manifest(manifest, log.warning):
        name = printable(str(path))
        place = place_of(PurePosixPath(os.path.relpath(path, manifest.parent)))
        try:
            if not (user := labels.text("user_id")):
                raise InkgateError("has no `user_id`")
            date, forged = labels.date(), labels.is_forged()
            ink = parse_signature(read_file(path), reading)
        except (InkgateError, ValueError) as error:
            problems.append(InkgateError(f"{name}: {error}"))
            continue
        specimen_id = labels.text("signature_id") or (path.stem if place.number else name)
        row = _Listed(
            place.forged if forged is None else forged,
            labels.text("session_id") or (date.date() if date else place.session),
            (date.timestamp() if date else 0, place.session, place.number),
            Specimen(printable(specimen_id), ink, 1, labels),
        )
        listed.setdefault(printable(user), []).append(row)
    return [_signer_of(user, listed[user]) for user in sorted(listed, key=natural_order)], problems


def _signer_of(user: str, rows: list[_Listed]) -> Signer:
    if len({row.specimen.id for row in rows}) < len(rows):
        raise InkgateError(f"the manifest gives {user} the same file or `signature_id` twice")
    rows = sorted(rows, key=lambda row: row.order)
    sessions = {row.session: 0 for row in rows if not row.forged}
    numbers = {session: number for number, session in enumerate(sessions, 1)}
    genuine = [
        replace(row.specimen, session=numbers[row.session]) for row in rows if not row.forged
    ]
    genuine.sort(key=lambda specimen: specimen.session)
    return Signer(user, genuine, [row.specimen for row in rows if row.forged])


def readable(
    paths: Iterable[Path], reading: Reading | None, problems: list[InkgateError]
) -> Iterator[tuple[File, Ink]]:
    """Read one file at a time, and add to `problems` those that cannot be read."""
    for file, ink in load_signatures(paths, reading):
        if isinstance(ink, InkgateError):
            problems.append(ink)
        else:
            yield file, ink


def by_signer(
    files: Iterable[tuple[File, Content]],
) -> Iterator[tuple[str, list[Row[Content]]]]:
    """Sort files by signer, each with whatever the caller keeps of its content.

    Each signer's id comes with a row for each signature. Genuine ones come first, in signing order.
    """
    found: dict[PurePosixPath, list[_Found[Content]]] = {}
    for file, content in files:
        signer, forged, session, number = place_of(file.inner)
        own = _Found(forged, session, number, file.inner.stem, file.name, content)
        found.setdefault(signer, []).append(own)
    # Two parts of a corpus may each have a signer U1.
    short = len({folder.name for folder in found}) == len(found)
    ids = {folder: printable(folder.name if short else "/".join(folder.parts)) for folder in found}
    for folder in sorted(found, key=lambda folder: natural_order(ids[folder])):
        yield ids[folder], _in_signing_order(found[folder], short)


def place_of(inner: PurePosixPath) -> Place:
    """Tell from a file's path whose it is, whether it is forged, and its session."""
    folders, forged, session = [], False, 1
    for folder in inner.parent.parts:
        if named := SESSION_FOLDER.fullmatch(folder):
            session = int(named[1])
        elif FORGERY_FOLDER.fullmatch(folder):
            forged = True
        elif not GENUINE_FOLDER.fullmatch(folder):
            folders.append(folder)
    if svc := SVC_NAME.fullmatch(inner.name):
        number = int(svc[3])
        signer = f"U{svc[1]}" if svc[1] else f"USER{svc[2]}"
        session = 2 if 10 < number <= 20 else 1
        return Place(PurePosixPath(*folders, signer), number > 20, session, number)
    if mcyt := MCYT_NAME.fullmatch(inner.name):
        number = int(mcyt[3])
        return Place(PurePosixPath(mcyt[1]), mcyt[2].lower() == "f", number // 5, number + 1)
    return Place(PurePosixPath(*folders), forged, session)


def _in_signing_order(files: list[_Found[Content]], short: bool) -> list[Row[Content]]:
    sessions = sorted({file.session for file in files if not file.forged})
    stems_differ = short and len({file.stem for file in files}) == len(files)
    return [
        (
            printable(file.stem) if file.number and stems_differ else file.name,
            bisect_left(sessions, file.session) + 1,
            file.forged,
            file.content,
        )
        # A shell lists U7S10 before U7S2, but such names give the order of signing.
        for file in sorted(files, key=lambda file: (file.forged, file.session, file.number))
    ]
