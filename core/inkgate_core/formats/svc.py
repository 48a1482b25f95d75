"""SVC 2004 text: a count, then `x y t button [azimuth altitude pressure]` on each line."""

from collections.abc import Sequence

from inkgate_core.formats.columns import build_ink, check_count, numbered_lines
from inkgate_core.formats.hints import NAME_THE_COLUMNS, HintedError
from inkgate_schemas.errors import InkgateError
from inkgate_schemas.ink import Ink

# The competition's notes call 0 "pen-up", but it marks a stroke's first sample, in contact.
FIRST_OF_STROKE = 0
HOVERING = (2, 4)
BUTTON_STATES = set(range(6))
# So many first samples in a row are no strokes of one point each.
IN_THE_AIR = 5
UNITS_PER_MM = 100
# What a spreadsheet puts between and around the values when it saves the file again.
SEPARATORS = str.maketrans(',;"', "   ")


def parse_svc(text: str) -> Ink:
    """Read one signature."""
    lines = numbered_lines(text.translate(SEPARATORS))
    if not lines:
        raise InkgateError("the file is empty")
    [count], rows = _row(*lines[0], widths=(1,)), lines[1:]
    check_count(abs(count))
    if count != len(rows):
        raise InkgateError(f"the first line counts {count} samples, but {len(rows)} follow")
    width = len(_row(*rows[0], widths=(4, 7))) if rows else 4
    columns = list(zip(*(_row(n, line, (width,)) for n, line in rows), strict=True)) or [()] * 4
    x, y, t, button = columns[:4]
    _check_buttons(button, columns[6] if width == 7 else ())
    return build_ink(
        x=x,
        y=y,
        t=t,
        pressure=columns[6] if width == 7 else None,
        contact=[state not in HOVERING for state in button],
        starts=[state == FIRST_OF_STROKE for state in button],
        units_per_mm=UNITS_PER_MM,
        y_axis="up",
    )


def _check_buttons(button: Sequence[int], pressure: Sequence[int]) -> None:
    """Refuse the files of other corpora that are laid out alike, with a pen in the air as 0."""
    idle = [state == FIRST_OF_STROKE for state in button]
    if any(pressure):
        pairs = zip(button, pressure, strict=True)
        idle = [b == FIRST_OF_STROKE or (force == 0 and b not in HOVERING) for b, force in pairs]
    if not set(button) <= BUTTON_STATES or bytes([True] * IN_THE_AIR) in bytes(idle):
        raise HintedError("not SVC: the fourth column is not its button state", NAME_THE_COLUMNS)


def _row(number: int, line: str, widths: tuple[int, ...]) -> list[int]:
    cells = line.split(maxsplit=8)
    if len(cells) not in widths:
        expected = " or ".join(map(str, widths))
        raise HintedError(
            f"line {number} of an SVC file should have {expected} values", NAME_THE_COLUMNS
        )
    try:
        return list(map(int, cells))
    except ValueError:
        raise InkgateError(f"line {number} has a value that is not a whole number") from None
