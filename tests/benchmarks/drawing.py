"""What a pointer event costs the signing element, early and late in a very long signature.

It needs `make clients`.
"""

from tests.clients.tills import built, serving_files
from tests.engines import ENGINES, Tab

TIME_EVENTS = """async (samples) => {
    await import("./index.js");
    const pad = document.body.appendChild(document.createElement("inkgate-pad"));
    const times = [];
    for (let i = 0; i <= samples; i++) {
        if (i % 100 === 0) times.push(performance.now());
        const type = i % 100 === 0 ? "down" : i % 100 === 99 ? "up" : "move";
        const place = { clientX: 20 + (i % 500), clientY: 200 + 10 * (i % 7) };
        pad.shadowRoot.firstChild.dispatchEvent(new PointerEvent(`pointer${type}`, place));
    }
    // The quickest stroke of a tenth is the one that other processes disturbed least.
    const strokesUs = times.slice(1).map((ms, i) => Math.round(10 * (ms - times[i])));
    const tenth = strokesUs.length / 10;
    const eachUs = (n) => Math.min(...strokesUs.slice(n * tenth, (n + 1) * tenth));
    return { second_tenth_us: eachUs(1), last_tenth_us: eachUs(9) };
}"""


def measure(samples=20_000):
    """Time each event with the layout that it forces, but not the painting."""
    figures = {}
    with serving_files(built("web/dist")) as site:
        for engine in ENGINES:
            tab = Tab(engine)
            tab.open(site.url)
            figures[engine] = tab.run(TIME_EVENTS, samples)
    return figures
