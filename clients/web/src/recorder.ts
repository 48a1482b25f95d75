/** Records every contact with the pad, and tells the writing from a resting finger or palm. */

import type { Ink, Pointer } from "./ink.js";

/** A contact has moved once it is this far from where it last moved to. Less is a tremor. */
const STEP_PX = 10;
/** A finger that lifts later than this without having moved was resting, not making a dot. */
const LONGEST_DOT_MS = 500;

export interface Sample {
  t: number;
  x: number;
  y: number;
  pressure: number;
}

/** One pointer's samples, from touching down to lifting. */
interface Contact {
  pointer: Pointer;
  samples: Sample[];
  startMs: number;
  /** It is infinite while the pointer is down. */
  endMs: number;
  /** The length of the path, counted in steps of at least STEP_PX. */
  travelPx: number;
  lastStep: Sample;
}

export class Recorder {
  #contacts: Contact[] = [];
  readonly #down = new Map<number, Contact>();

  down(id: number, pointer: Pointer, sample: Sample): void {
    // The pointer's last lift may never have been reported.
    this.up(id, sample.t);
    const contact = {
      pointer,
      samples: [sample],
      startMs: sample.t,
      endMs: Infinity,
      travelPx: 0,
      lastStep: sample,
    };
    this.#contacts.push(contact);
    this.#down.set(id, contact);
  }

  /** Whether nothing has touched the pad yet. */
  get isBlank(): boolean {
    return this.#contacts.length === 0;
  }

  isDown(id: number): boolean {
    return this.#down.has(id);
  }

  move(id: number, sample: Sample): void {
    const contact = this.#down.get(id);
    if (!contact) return;
    contact.samples.push(sample);
    const stepPx = Math.hypot(sample.x - contact.lastStep.x, sample.y - contact.lastStep.y);
    if (stepPx >= STEP_PX) {
      contact.travelPx += stepPx;
      contact.lastStep = sample;
    }
  }

  up(id: number, timeMs: number): void {
    const contact = this.#down.get(id);
    if (contact) contact.endMs = timeMs;
    this.#down.delete(id);
  }

  /** End every contact of one kind of pointer. */
  upAll(pointer: Pointer, timeMs: number): void {
    for (const [id, contact] of this.#down) if (contact.pointer === pointer) this.up(id, timeMs);
  }

  /** End a contact that the system took away, as it does a palm's. What was written stays. */
  cancel(id: number, timeMs: number): void {
    const contact = this.#down.get(id);
    this.up(id, timeMs);
    if (contact?.travelPx === 0) this.#contacts = this.#contacts.filter((c) => c !== contact);
  }

  /** The writing so far, timed from its first sample. Only a pen's has pressure. */
  ink(): Ink {
    const pens = this.#contacts.filter((contact) => contact.pointer === "pen");
    const strokes = longestWriting(pens.length ? pens : this.#contacts.filter(isWriting));
    const first = strokes[0];
    const samples = strokes.flatMap((stroke) => stroke.samples);
    const column = (value: (sample: Sample) => number) =>
      samples.map((sample) => Math.round(value(sample) * 1000) / 1000);
    return {
      t: column((sample) => sample.t - (first?.startMs ?? 0)),
      x: column((sample) => sample.x),
      y: column((sample) => sample.y),
      stroke: strokes.flatMap((stroke, number) => stroke.samples.map(() => number)),
      ...(pens.length > 0 && { pressure: column((sample) => sample.pressure) }),
      ...(first && { pointer: first.pointer }),
    };
  }
}

function isWriting({ pointer, travelPx, startMs, endMs }: Contact): boolean {
  return pointer !== "finger" || travelPx > 0 || endMs - startMs <= LONGEST_DOT_MS;
}

/**
 * Choose the series of contacts that never overlap in time and together travel farthest, as a hand
 * writes one stroke at a time. The contacts are in order of touching down.
 */
function longestWriting(contacts: Contact[]): Contact[] {
  interface Series {
    last?: Contact;
    before?: Series;
    travelPx: number;
  }
  let best: Series = { travelPx: 0 };
  const candidates = [best];
  for (const contact of contacts) {
    const before = candidates
      .filter(({ last }) => !last || last.endMs <= contact.startMs)
      .reduce((a, b) => (b.travelPx > a.travelPx ? b : a));
    // The extra pixel makes a dot worth keeping.
    const series = { last: contact, before, travelPx: before.travelPx + contact.travelPx + 1 };
    candidates.push(series);
    if (series.travelPx > best.travelPx) best = series;
  }
  const strokes = [];
  for (let at: Series | undefined = best; at?.last; at = at.before) strokes.push(at.last);
  return strokes.reverse();
}
