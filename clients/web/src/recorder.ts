/**
 * Records every contact with the pad, and tells the writing from a resting finger or palm.
 *
 * A hand writes one stroke at a time, so the writing is the series of contacts that never overlap
 * and together travel farthest, a pen's travel counting before any other. Each contact extends the
 * best series that had ended when it touched down, so no event costs more as the signature grows.
 */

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

/** One pointer's samples, from touching down to lifting. It is also the series that ends with it. */
export interface Contact {
  pointer: Pointer;
  samples: Sample[];
  /** Lifting before this time makes a dot. */
  dotUntilMs: number;
  /** The length of the path, counted in steps of at least STEP_PX. */
  travelPx: number;
  lastStep: Sample;
  before: Contact | undefined;
  /** The worth of the series before it. */
  earlier: Worth;
}

interface Worth {
  penPx: number;
  allPx: number;
}

export class Recorder {
  readonly #down = new Map<number, Contact>();
  /** The best series of contacts that have lifted. */
  #ended: Contact | undefined;

  down(id: number, pointer: Pointer, sample: Sample): void {
    // The pointer's last lift may never have been reported.
    this.up(id, sample.t);
    this.#begin(id, pointer, sample, pointer === "finger" ? sample.t + LONGEST_DOT_MS : Infinity);
  }

  /** Whether no pointer is down. */
  get isIdle(): boolean {
    return this.#down.size === 0;
  }

  isDown(id: number): boolean {
    return this.#down.has(id);
  }

  move(id: number, sample: Sample): void {
    const contact = this.#down.get(id);
    if (!contact) return;
    contact.samples.push(sample);
    const stepPx = distance(sample, contact.lastStep);
    if (stepPx >= STEP_PX) {
      contact.travelPx += stepPx;
      contact.lastStep = sample;
    }
  }

  /** Follow a pointer under which the pad has moved. The way to its new place is no writing. */
  displace(id: number, sample: Sample): void {
    const contact = this.#down.get(id);
    if (!contact) return;
    const latest = contact.samples[contact.samples.length - 1] ?? sample;
    if (contact.travelPx > 0 && distance(sample, latest) < STEP_PX) {
      this.move(id, sample);
    } else {
      this.cancel(id, sample.t);
      this.#begin(id, contact.pointer, sample, -Infinity);
    }
  }

  up(id: number, timeMs: number): void {
    const contact = this.#down.get(id);
    this.#down.delete(id);
    if (contact && isWriting(contact, timeMs)) this.#ended = better(this.#ended, contact);
  }

  /** End every contact of one kind of pointer. */
  upAll(pointer: Pointer, timeMs: number): void {
    for (const [id, contact] of this.#down) if (contact.pointer === pointer) this.up(id, timeMs);
  }

  /** End a contact that the system took away, as it does a palm's. What was written stays. */
  cancel(id: number, timeMs: number): void {
    if (this.#down.get(id)?.travelPx === 0) this.#down.delete(id);
    else this.up(id, timeMs);
  }

  /** The last stroke of the writing so far. */
  get head(): Contact | undefined {
    const writing = [...this.#down.values()].filter((contact) => isWriting(contact, Infinity));
    return writing.reduce(better, this.#ended);
  }

  /** How far the writing has travelled. */
  get travelPx(): number {
    return worth(this.head).allPx;
  }

  /** The writing so far. Beside a pen a touch must move, or it is taken for a knuckle. */
  strokes(): Contact[] {
    const head = this.head;
    const hasPen = worth(head).penPx > 0;
    const strokes = [];
    for (let at = head; at; at = at.before) {
      if (!hasPen || at.pointer === "pen" || at.travelPx > 0) strokes.push(at);
    }
    return strokes.reverse();
  }

  /** The writing so far, timed from its first sample. It has pressure if a pen wrote all of it. */
  ink(): Ink {
    const strokes = this.strokes();
    const pens = strokes.filter((stroke) => stroke.pointer === "pen");
    const pointer = (pens[0] ?? strokes[0])?.pointer;
    const samples = strokes.flatMap((stroke) => stroke.samples);
    const column = (value: (sample: Sample) => number) =>
      samples.map((sample) => Math.round(value(sample) * 1000) / 1000);
    const isAllPen = pointer === "pen" && pens.length === strokes.length;
    // Two kinds of pointer, or a guessed time and a true one, may be a little out of order.
    let latestMs = 0;
    return {
      t: column(({ t }) => (latestMs = Math.max(latestMs, t - (samples[0]?.t ?? 0)))),
      x: column((sample) => sample.x),
      y: column((sample) => sample.y),
      stroke: strokes.flatMap((stroke, number) => stroke.samples.map(() => number)),
      ...(isAllPen && { pressure: column((sample) => sample.pressure) }),
      ...(pointer && { pointer }),
    };
  }

  #begin(id: number, pointer: Pointer, sample: Sample, dotUntilMs: number): void {
    const before = this.#ended;
    const start = { samples: [sample], travelPx: 0, lastStep: sample };
    this.#down.set(id, { pointer, dotUntilMs, before, earlier: worth(before), ...start });
  }
}

function isWriting({ travelPx, dotUntilMs }: Contact, endMs: number): boolean {
  return travelPx > 0 || endMs <= dotUntilMs;
}

function worth(series: Contact | undefined): Worth {
  if (!series) return { penPx: 0, allPx: 0 };
  const { earlier, pointer, travelPx } = series;
  // The extra pixel makes a dot worth keeping.
  const ownPx = travelPx + 1;
  return { penPx: earlier.penPx + (pointer === "pen" ? ownPx : 0), allPx: earlier.allPx + ownPx };
}

function better(best: Contact | undefined, other: Contact): Contact | undefined {
  const [a, b] = [worth(best), worth(other)];
  return (b.penPx - a.penPx || b.allPx - a.allPx) > 0 ? other : best;
}

function distance(a: Sample, b: Sample): number {
  return Math.hypot(a.x - b.x, a.y - b.y);
}
