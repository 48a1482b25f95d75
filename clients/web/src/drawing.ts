/** Draws a signature as it is written. A new sample changes one short path, and no other. */

import { canvas, line, step } from "./picture.js";
import type { Contact, Recorder } from "./recorder.js";

const SAMPLES_IN_A_PATH = 128;

interface Drawn {
  paths: SVGPathElement[];
  samples: number;
}

export class Drawing {
  readonly svg = canvas(2.4);
  readonly #drawn = new Map<Contact, Drawn>();
  #head: Contact | undefined;

  /** Catch up with a recorder, and say whether that changed the picture. */
  follow(recorder: Recorder): boolean {
    const head = recorder.head;
    if (head === this.#head && head && this.#drawn.has(head)) return this.#extend(head);
    this.#head = head;
    const strokes = new Set(recorder.strokes());
    let hasChanged = false;
    for (const [contact, { paths }] of this.#drawn) {
      if (strokes.has(contact)) continue;
      for (const path of paths) path.remove();
      hasChanged = this.#drawn.delete(contact);
    }
    for (const stroke of strokes) hasChanged = this.#extend(stroke) || hasChanged;
    return hasChanged;
  }

  #extend(stroke: Contact): boolean {
    const drawn = this.#drawn.get(stroke) ?? { paths: [], samples: 0 };
    if (drawn.samples === stroke.samples.length) return false;
    const firstOpen = Math.floor(drawn.samples / SAMPLES_IN_A_PATH);
    for (let n = firstOpen; n * SAMPLES_IN_A_PATH < stroke.samples.length; n++) {
      // Each path starts at the last sample of the one before.
      const start = Math.max(n * SAMPLES_IN_A_PATH - 1, 0);
      const samples = stroke.samples.slice(start, (n + 1) * SAMPLES_IN_A_PATH);
      const path = (drawn.paths[n] ??= this.svg.appendChild(line("")));
      path.setAttribute("d", samples.map(({ x, y }, i) => step(x, y, i === 0)).join(""));
    }
    drawn.samples = stroke.samples.length;
    this.#drawn.set(stroke, drawn);
    return true;
  }
}
