"""The 33 features in plain NumPy, for the kernel to be compared with."""

import numpy as np


def slow_features_2006(trace):
    """Follow docs/features.md to the letter, for a trace that moves along both axes."""
    x, y = (values / (trace.units_per_mm or 1) for values in (trace.x, trace.y))
    strokes = np.split(np.arange(len(x)), trace.stroke_starts[1:])
    vx = np.concatenate([np.diff(x[s]) for s in strokes]) * 100
    vy = np.concatenate([np.diff(y[s]) for s in strokes]) * 100
    v = np.hypot(vx, vy)
    down_ms, total_ms, length, still = 10 * len(v), trace.t_ms[-1], v.sum() / 100, 0.05 * v.mean()
    width, height = np.ptp(x), np.ptp(y)
    wide, high = max(width, height / 100), max(height, width / 100)

    def peak_time(values):
        return (np.argmax(values >= values.max() - 1e-6 * v.mean()) + 1) / len(v)

    return np.array(
        [
            down_ms / total_ms,
            len(x),
            np.mean(vx < -still),
            np.mean(vy < -still),
            length,
            down_ms,
            np.abs(vy).mean(),
            vy.min() / np.abs(vy).mean(),
            width,
            np.abs(vx).mean(),
            vx.min() / np.abs(vx).mean(),
            np.mean(vy > still),
            np.mean(vx > still),
            length / (wide * high),
            height,
            peak_time(-vx),
            peak_time(-vy),
            wide / high,
            (y.mean() - y.min()) / high,
            np.sum(np.abs(vy) <= still),
            np.sum(np.abs(vx) <= still),
            sum(np.diff(y[s] > y.mean()).sum() for s in strokes),
            v.mean() / v.max(),
            np.abs(vy).mean() / np.abs(vy).max(),
            len(strokes) - 1,
            np.abs(vx).mean() / np.abs(vx).max(),
            trace.t_ms[strokes[1][0]] / total_ms if len(strokes) > 1 else 0,
            10 * (np.argmax(v > still) + 1),
            np.corrcoef(vx, vy)[0, 1],
            peak_time(vx),
            peak_time(v),
            peak_time(vy),
            np.hypot(x - x.mean(), y - y.mean()).mean(),
        ]
    )
