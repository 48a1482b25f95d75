"""Writes ink in each format, from the formats' descriptions and apart from the product's code."""

import json
import struct
from itertools import groupby, pairwise

from inkgate_core.formats import to_iso_record
from inkgate_core.synthetic import SyntheticSigner

INK = SyntheticSigner(3).sign()


def strokes(ink):
    samples = zip(ink.stroke, ink.t, ink.x, ink.y, ink.pressure, strict=True)
    return [[s[1:] for s in run] for _, run in groupby(samples, key=lambda s: s[0])]


def svc(ink):
    rows = [
        f"{x} {y} {t} {int(index > 0)} 1300 600 {force}"
        for stroke in strokes(ink)
        for index, (t, x, y, force) in enumerate(stroke)
    ]
    return "\r\n".join([str(len(rows)), *rows, ""]).encode()


def mcyt(ink, count=None):
    touching = {t: (x, y, force) for stroke in strokes(ink) for t, x, y, force in stroke}
    rows = [touching.get(t, (0, 0, 0)) for t in range(0, ink.t[-1] + 1, 10)]
    header = bytearray(60)
    struct.pack_into("<4sH", header, 0, b"FPG ", 60)
    struct.pack_into("<II", header, 26, 5, count or len(rows))
    struct.pack_into("<I", header, 36, 100)
    return bytes(header) + b"".join(struct.pack("<5f", *row, 130, 60) for row in rows)


def signature_pad(ink, version=5):
    def point(t, x, y, force):
        extra = {2: {"color": "black"}, 3: {}}.get(version, {"pressure": force})
        return {"x": x, "y": y, "time": t, **extra}

    groups = [[point(*sample) for sample in stroke] for stroke in strokes(ink)]
    style = {"color": "black"} if version == 3 else {"penColor": "black", "dotSize": 0}
    return json.dumps(groups if version == 2 else [{**style, "points": g} for g in groups]).encode()


def inkml_document(body, channels="XY"):
    declared = "".join(f'<channel name="{name}"/>' for name in channels)
    return (
        f'<ink xmlns="http://www.w3.org/2003/InkML"><traceFormat>{declared}</traceFormat>'
        f"{body}</ink>"
    ).encode()


def inkml(ink):
    traces = (", ".join(" ".join(map(str, sample)) for sample in s) for s in strokes(ink))
    return inkml_document("".join(f"<trace>{trace}</trace>" for trace in traces), "TXYF")


def point_array(ink, order="<"):
    packed = (b"".join(struct.pack(f"{order}HH", x, y) for _, x, y, _ in s) for s in strokes(ink))
    return b"\xff\xff\xff\xff".join(packed)


def three_byte_ascii(point_strokes):
    def triple(x, y):
        return bytes(0x20 + part for part in (x >> 3 & 63, y >> 3 & 63, (x & 7) << 3 | y & 7))

    data = b""
    for stroke in point_strokes:
        x, y = stroke[0]
        data += bytes([0x60 | x >> 9 << 2 | y >> 9]) + triple(x, y)
        data += b"".join(triple(x1 - x0, y1 - y0) for (x0, y0), (x1, y1) in pairwise(stroke))
        data += b"p"
    return data


def pax(ink):
    return (
        "".join("0,65535^" + "".join(f"{x},{y}^" for _, x, y, _ in s) for s in strokes(ink)) + "~"
    )


def svg_curves(ink):
    """One short cubic curve for each step, on a background, as signature_pad writes them."""
    paths = [
        f'<path d="M {x0:.3f},{y0:.3f} C {x0:.3f},{y0:.3f} {x1:.3f},{y1:.3f} {x1:.3f},{y1:.3f}"'
        ' stroke-width="2.5" stroke="black" fill="none" stroke-linecap="round"></path>'
        for stroke in strokes(ink)
        for (_, x0, y0, _), (_, x1, y1, _) in pairwise(stroke)
    ]
    background = '<rect width="100%" height="100%" fill="white"></rect>'
    return f'<svg xmlns="http://www.w3.org/2000/svg">{background}{"".join(paths)}</svg>'


def csv_text(ink, header="t,x,y,stroke,pressure", row="{t},{x},{y},{stroke},{force}"):
    rows = [
        row.format(t=t, s=t / 1000, x=x, y=y, stroke=number, force=force)
        for number, stroke in enumerate(strokes(ink))
        for t, x, y, force in stroke
    ]
    return "\n".join([header, *rows, ""])


TIMED = {
    "svc": svc,
    "mcyt": mcyt,
    "signature-pad": signature_pad,
    "inkml": inkml,
    "iso-19794-7": to_iso_record,
    "csv": lambda ink: csv_text(ink).encode(),
}


def columns(ink):
    return ink.t, ink.x, ink.y, ink.stroke
