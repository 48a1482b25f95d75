"""Each file format at the usual size and at ten times it, and the memory of a growing corpus.

Run it as `python -m tests.benchmarks.formats [FILES]`.
"""

import base64
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from inkgate_core.formats import parse_signature, to_iso_record, to_iso_xml
from inkgate_core.synthetic import SyntheticSigner
from tests.rig.processes import INKGATE
from tests.unit.formats import writers

SIZES = {"usual": 1, "ten times": 10}


def _points(ink, point):
    return [[point(*sample) for sample in stroke] for stroke in writers.strokes(ink)]


def _polylines(ink):
    lines = (" ".join(stroke) for stroke in _points(ink, lambda t, x, y, _: f"{x},{y}"))
    return "<svg>" + "".join(f'<polyline points="{line}"/>' for line in lines) + "</svg>"


def _with_markers(ink):
    strokes = _points(ink, lambda t, x, y, _: {"X": x, "Y": y})
    return json.dumps([point for stroke in strokes for point in [*stroke, {"X": 0, "Y": 0}]])


WRITERS = {
    "signature_pad JSON": writers.signature_pad,
    "nested JSON": lambda ink: json.dumps(
        {"a": {"b": _points(ink, lambda t, x, y, _: {"Position": {"X": x, "Y": y}, "t": t})}}
    ),
    "JSON pairs": lambda ink: json.dumps({"lines": _points(ink, lambda t, x, y, _: [x, y])}),
    "JSON with lift markers": _with_markers,
    "SVG polylines": _polylines,
    "SVG curves": writers.svg_curves,
    "PAX text": writers.pax,
    "point array in decimal": lambda ink: "".join(f"{b:03}" for b in writers.point_array(ink)),
    "point array in base64": lambda ink: base64.b64encode(writers.point_array(ink)),
    "ISO XML": lambda ink: to_iso_xml([ink]),
}


def _as_bytes(file):
    return file if isinstance(file, bytes) else file.encode()


def _cpu_us(work, rounds):
    times = []
    for _ in range(rounds):
        started = time.process_time()
        work()
        times.append(time.process_time() - started)
    return round(1e6 * statistics.median(times))


def _run(*arguments):
    """Give a command's CPU seconds and its peak memory in kB."""
    process = subprocess.Popen([*INKGATE, *map(str, arguments)], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    assert process.returncode == 0, arguments
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss


def _folder(root, name, files):
    folder = Path(root, name)
    for path, data in files:
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_bytes(data)
    return folder


def measure_reading(files=100):
    """CPU µs for one file: through the library, and through `publish --print` less its start."""
    results = {}
    with tempfile.TemporaryDirectory() as root:
        one = _folder(root, "one", [("a/0", writers.svc(writers.INK))])
        start_s = min(_run("publish", "--print", one)[0] for _ in range(3))
        for size, length in SIZES.items():
            ink = SyntheticSigner(3, length=length).sign()
            figures = results[f"{size}, {len(ink.x)} samples"] = {}
            for name, write in WRITERS.items():
                data = _as_bytes(write(ink))
                folder = _folder(root, name + size, [(f"a/{n}", data) for n in range(files)])
                command_s = _run("publish", "--print", "--by", "signature", folder)[0] - start_s
                figures[name] = {
                    "library": _cpu_us(lambda data=data: parse_signature(data), 21),
                    "command": round(1e6 * command_s / files),
                }
            figures["writing an ISO record"] = _cpu_us(lambda ink=ink: to_iso_record(ink), 21)
            figures["writing ISO XML"] = _cpu_us(lambda ink=ink: to_iso_xml([ink]), 21)
    return results


def measure_memory(files=400):
    """The growth of peak memory in kB for each file, from a corpus to one of ten times its size."""
    takes = [writers.svc(SyntheticSigner(3).sign(0, take)) for take in range(10)]
    with tempfile.TemporaryDirectory() as root:
        small, large = (
            _folder(root, str(count), [(f"{n // 10}/{n}", takes[n % 10]) for n in range(count)])
            for count in (files, 10 * files)
        )
        _run("select", small)  # This compiles any kernels that are not cached.
        return {
            name: round(
                (_run(name, *options, large)[1] - _run(name, *options, small)[1]) / 9 / files, 2
            )
            for name, *options in (["select"], ["publish", "--print"])
        }


def measure(files=100):
    return {
        "CPU µs a file": measure_reading(files),
        "kB of memory a file": measure_memory(4 * files),
    }


if __name__ == "__main__":
    print(json.dumps(measure(*map(int, sys.argv[1:])), indent=2, ensure_ascii=False))
