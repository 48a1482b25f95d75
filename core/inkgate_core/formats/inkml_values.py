"""The points of an InkML <trace>: absolute values, differences and intermittent channels."""

import re

from inkgate_core.formats.inkml_context import Context
from inkgate_core.formats.xml_tree import to_number
from inkgate_schemas.errors import InkgateError

MAX_CHANNELS = 32
HEX = re.compile(r"-?#[0-9A-Fa-f]{1,12}")
VALUE = re.compile(
    r"""\s*+([!'"]?)\s*+(-?#[0-9A-Fa-f]{1,12}|[-+]?(?:\d++\.?+\d*+|\.\d++)(?:[eE][-+]?\d++)?|[TF*?])"""
)


def decode_trace(text: str, context: Context, number: int) -> dict[str, list[float]]:
    """Decode a trace. `'` is a first difference, `"` a second and `!` absolute, until changed."""
    if "X" not in context.channels or "Y" not in context.channels:
        raise InkgateError(f"trace {number} has no X and Y channels")
    columns: dict[str, list[float]] = {name: [] for name in context.channels | context.intermittent}
    if len(columns) > MAX_CHANNELS:
        raise InkgateError(f"more than the limit of {MAX_CHANNELS} channels")
    modes = dict.fromkeys(columns, "!")
    for index, point in enumerate(text.strip().removesuffix(",").split(","), 1):
        at = 0
        for name, column in columns.items():
            if match := VALUE.match(point, at):
                at, modes[name] = match.end(), match[1] or modes[name]
            if name in context.channels:
                if not match:
                    raise InkgateError(
                        f"point {index} of trace {number} lacks a number for each of its"
                        f" {len(context.channels)} channels"
                    )
                column.append(_next_value(column, modes[name], match[2]))
            elif match and match[2] not in "*?":
                column.append(_next_value(column, modes[name], match[2]))
            elif column:
                # An intermittent channel keeps its value until it gives another.
                column.append(column[-1])
    for name in context.intermittent.keys() - context.channels.keys():
        column, default = columns.pop(name), context.declared(name, "default")
        if column or default:
            initial = _next_value([], "!", default) if default else column[0]
            columns[name] = [initial] * (len(columns["X"]) - len(column)) + column
    return columns


def _next_value(column: list[float], mode: str, token: str) -> float:
    last = column[-1] if column else 0
    velocity = last - column[-2] if len(column) > 1 else 0
    if token in ("*", "?"):
        acceleration = velocity - (column[-2] - column[-3]) if len(column) > 2 else 0
        return {"!": last, "'": last + velocity, '"': last + velocity + acceleration}[mode]
    if token in ("T", "F", "true", "false"):
        return int(token in ("T", "true"))
    value = int(token.replace("#", ""), 16) if HEX.fullmatch(token) else to_number(token)
    return {"!": value, "'": last + value, '"': last + velocity + value}[mode]
