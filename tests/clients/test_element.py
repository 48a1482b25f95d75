"""`<inkgate-pad>` in Chromium, Firefox and WebKit."""

import json
from pathlib import Path

import numpy as np
import pytest

CASES = Path(__file__).with_name("cases")
WRITE = "(events) => { dispatch(pad, events); return pad.finish(); }"
PAINTED = """() => {
    const { x, y, width, height } = pad.shadowRoot.querySelector("path").getBoundingClientRect();
    return [x + width / 2, y + height / 2];
}"""


def case(name):
    return json.loads((CASES / f"element-{name}.events.json").read_text())


SIGNATURE = [
    {name: value for name, value in event.items() if name != "coalescedTimeStamp"}
    for event in case("coalesced-time-zero")
]
TIMES = [event["timeStamp"] - 5000 for event in SIGNATURE if event["type"] != "pointerup"]


def stroke(points, start_ms=0, pointer_id=1):
    kinds = ["pointerdown", *["pointermove"] * (len(points) - 1), "pointerup"]
    touch = {"pointerType": "touch", "pointerId": pointer_id}
    return [
        touch | {"type": kind, "x": x, "y": y, "timeStamp": start_ms + 10 * i}
        for i, (kind, (x, y)) in enumerate(zip(kinds, [*points, points[-1]], strict=True))
    ]


@pytest.fixture
def page(tab, site):
    tab.open(site.url)
    return tab


def test_ink_is_under_the_pen_however_the_pad_is_transformed(page):
    for transform, across in [
        ("none", (80, 0)),
        ("rotate(180deg)", (-80, 0)),
        ("rotate(90deg)", (0, -80)),
        ("scale(0.5)", (160, 0)),
    ]:
        page.run("(how) => { pad.clear(); pad.style.transform = how; }", transform)
        page.drag([[(260, 120), (300, 120), (340, 120)]])
        assert page.run(PAINTED) == pytest.approx([300, 120], abs=3), transform
        ink = page.run("() => pad.finish()")
        assert [ink[axis][-1] - ink[axis][0] for axis in "xy"] == pytest.approx(across, abs=1)


@pytest.mark.parametrize("name", ["pen-sometimes-touch", "coalesced-time-zero"])
def test_a_browsers_slips_cost_no_stroke_and_no_time(page, gateway, name):
    ink = page.run(WRITE, case(name))
    assert (ink["t"], len(set(ink["stroke"])), ink["pointer"]) == (TIMES, 9, "pen")
    assert gateway.sign(page.engine + name, ink).body["decision"] == "accept"


def test_events_that_carry_a_resting_fingers_time_are_timed_by_their_arrival(page):
    resting = stroke([(550, 250)], 4000, pointer_id=2)[0] | {"arrivalMs": 4000}
    stale = {"pointerType": "touch", "timeStamp": 4000}
    events = [event | stale | {"arrivalMs": event["timeStamp"]} for event in SIGNATURE]
    assert page.run(WRITE, [resting, *events])["t"] == TIMES


def test_ink_whose_times_cannot_be_mended_is_accepted_untimed(page, gateway):
    ink = page.run(WRITE, [event | {"timeStamp": 4000, "arrivalMs": 1} for event in SIGNATURE])
    assert ("t" in ink, len(set(ink["stroke"]))) == (False, 9)
    assert gateway.sign(page.engine, ink).body["decision"] == "accept"


def test_a_finger_that_rests_while_the_pad_turns_writes_nothing(page):
    down, *later = stroke([(50, 50), (400, 200), (402, 201)])
    page.run("(events) => { dispatch(pad, events); pad.style.rotate = '90deg'; }", [down])
    assert page.run(WRITE, later)["x"] == []


def test_finished_ink_outlasts_stray_touches_which_are_no_part_of_the_next(page):
    first = page.run(WRITE, SIGNATURE)
    strays = stroke([(9, 9)], 9000) + stroke([(200, 200), (215, 205)], 9200)
    page.run("(events) => dispatch(pad, events)", strays)
    assert page.run("() => pad.ink") == first
    dot_first = stroke([(10, 10)], 20_000) + stroke([(30, 30), (90, 30)], 20_200)
    assert page.run(WRITE, dot_first)["x"] == pytest.approx([10, 30, 90], abs=0.1)


def test_an_event_redraws_no_more_as_the_signature_grows(page):
    redrawn = """(events) => {
        const paths = () => [...pad.shadowRoot.querySelectorAll("path")];
        return events.map((event) => {
            const before = new Map(paths().map((path) => [path, path.getAttribute("d")]));
            dispatch(pad, [event]);
            const changed = paths().filter((path) => path.getAttribute("d") !== before.get(path));
            return changed.map((path) => path.getAttribute("d")).join().split(/[ML]/).length - 1;
        });
    }"""
    zigzag = [(20 + i % 500, 50 + 20 * (i % 7)) for i in range(600)]
    counts = np.array(page.run(redrawn, stroke(zigzag) + stroke(zigzag, 7000)))
    assert 0 < counts[200:].max() <= counts[:200].max() + 1
    drawn = "() => [...pad.shadowRoot.querySelectorAll('path')].map((p) => p.getAttribute('d'))"
    assert "".join(page.run(drawn)).count("L") == 2 * 599


def test_clearing_ends_a_guests_count_of_tries(page, link, gateway):
    page.run("openTill", {"url": link.url, "token": gateway.token()})
    for row in (10, 20, None, 30):
        if row is None:
            page.run("() => pad.clear()")
            continue
        page.run("(events) => dispatch(pad, events)", stroke([(10, row), (90, row), (170, row)]))
        page.run("() => till.send(pad.finish())")
    assert [body["attempt"] for body in link.sent] == [1, 2, 1]


def test_a_signatures_age_counts_from_its_last_sample_and_not_from_done(page, link, gateway):
    page.run("openTill", {"url": link.url, "token": gateway.token()})
    page.run("(events) => { dispatch(pad, events); window.wrongMs = 600000; }", SIGNATURE)
    page.run("() => till.send(pad.finish())")
    assert 600_000 <= link.sent[0]["age_ms"] < 700_000
