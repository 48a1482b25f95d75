"""A corpus: signers, each with genuine signatures and forgeries in signing order.

Three layouts are read, from a folder or a zip:

    SVC 2004    U7S12.TXT or USER7_12.txt: 1-10 and 11-20 are two sessions, 21-40 are forgeries
    MCYT        0007v12.fpg is genuine, 0007f12.fpg is forged; each set of five is a session
    plain       SIGNER/[genuine/][session-N/]FILE and SIGNER/forgeries/FILE, in any format
"""

import logging
import re
from bisect import bisect_left
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import Generic, NamedTuple, TypeVar

from inkgate_core.formats import load_signatures
from inkgate_core.formats.files import File, natural_order, printable
from inkgate_core.formats.labels import Labels
from inkgate_core.reading import Reading
from inkgate_schemas.errors import InkgateError
from inkgate_schemas.ink import Ink

log = logging.getLogger(__name__)

Content = TypeVar("Content")

SVC_NAME = re.compile(r"(?:U(\d{1,9})S|USER(\d{1,9})_)(\d{1,9})\.\w+", re.IGNORECASE)
MCYT_NAME = re.compile(r"(\d{4})([vf])(\d\d)\.fpg", re.IGNORECASE)
SESSION_FOLDER = re.compile(r"(?:session|visit)[-_ ]?(\d{1,9})", re.IGNORECASE)
FORGERY_FOLDER = re.compile(r"forger(y|ies)|forged|skilled", re.IGNORECASE)
GENUINE_FOLDER = re.compile(r"genuine", re.IGNORECASE)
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


def read_corpus(path: Path, reading: Reading | None = None) -> Corpus:
    """Read a folder or a zip. A file that cannot be read is left out, with a warning."""
    if not path.is_dir() and path.suffix.lower() != ".zip":
        cause = "a corpus is a folder or a zip" if path.exists() else "no such folder or zip"
        raise InkgateError(f"{path}: {cause}")
    signers, problems = read_signers([path], reading)
    if loose := next((signer for signer in signers if not signer.id), None):
        signers.remove(loose)
        first = (loose.genuine + loose.forgeries)[0].id
        problems.insert(0, InkgateError(f"{first} and any beside it: {NO_SIGNER}"))
    if not signers:
        raise InkgateError(f"no corpus could be read: {problems[0]}")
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
) -> Iterator[tuple[str, list[tuple[str, int, bool, Content]]]]:
    """Sort files by signer, each with whatever the caller keeps of its content.

    Each signer's id comes with a row for each signature: its id, its session, whether it is
    forged, and that content. Genuine signatures come first, in signing order.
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


def _in_signing_order(
    files: list[_Found[Content]], short: bool
) -> list[tuple[str, int, bool, Content]]:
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
