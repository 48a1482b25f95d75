/** Gives each sample a time, even where the browser's own stand still. */

import type { Ink } from "./ink.js";

/** The samples that one event brings are no older than this. */
const LONGEST_FRAME_MS = 50;
/** A stroke of this many events shows whether the clock runs. */
const TELLING_EVENTS = 8;
/** Events that come closer than this were held up together, so their arrival tells nothing. */
const BUNCHED_MS = 2;

/** One pointer's latest event, and its counts since it touched down. */
interface Track {
  stampMs: number;
  timeMs: number;
  arrivalMs: number;
  events: number;
  /** The events that had neither a time of their own nor an arrival of their own. */
  timeless: number;
}

export class Timing {
  readonly #tracks = new Map<number, Track>();
  #newest = { stampMs: -Infinity, arrivalMs: 0 };
  #isLost = false;

  /**
   * The time of each sample of an event. With two touches, WebKit may give one the other's time,
   * so an event whose stamp has not advanced is timed by its arrival.
   */
  times(event: PointerEvent, samples: readonly PointerEvent[]): number[] {
    const { type, pointerId, timeStamp: stampMs } = event;
    const arrivalMs = performance.now();
    const before = type === "pointerdown" ? undefined : this.#tracks.get(pointerId);
    const isStale = stampMs <= (before ?? this.#newest).stampMs;
    if (stampMs > this.#newest.stampMs) this.#newest = { stampMs, arrivalMs };
    const timeMs = isStale ? this.#newest.stampMs + arrivalMs - this.#newest.arrivalMs : stampMs;
    const isTimeless = isStale && before && arrivalMs - before.arrivalMs < BUNCHED_MS;
    const events = (before?.events ?? 0) + 1;
    const timeless = (before?.timeless ?? 0) + (isTimeless ? 1 : 0);
    this.#tracks.set(pointerId, { stampMs, timeMs, arrivalMs, events, timeless });
    if (timeless >= TELLING_EVENTS && timeless > events / 2) this.#isLost = true;

    // Firefox has stamped the samples between two frames with 0. They are then spread evenly.
    const stamps = samples.map((sample) => sample.timeStamp);
    if (!isStale && stamps.every((stamp) => stamp >= (before?.stampMs ?? 0))) return stamps;
    const spanMs = Math.max(0, Math.min(timeMs - (before?.timeMs ?? timeMs), LONGEST_FRAME_MS));
    return samples.map((_, i) => timeMs - spanMs * (1 - (i + 1) / samples.length));
  }

  /** Leave out times that could not be mended. The gate then judges the ink by its form. */
  vetted(ink: Ink): Ink {
    if (this.#isLost) delete ink.t;
    return ink;
  }
}
