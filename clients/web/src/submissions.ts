/** Makes ink into requests. It remembers the last one, to tell a repeat from another sale's ink. */

import { stopwatch, type Age } from "./clock.js";
import { origins, pointsOf, type Ink, type SignaturePadData } from "./ink.js";
import type { Outgoing, Verdict } from "./post.js";

/** A guest who signs this long after a request to sign again is taken for a new one. */
const GUEST_PATIENCE_MS = 60_000;

/** What a signature belongs to. Without `userId` it is a guest's, of which nothing is kept. */
export interface Sale {
  userId?: string;
  sessionId?: string;
}

/** The last signature. It has digests only, so that no ink outlasts the pad's. */
interface Last {
  id: string;
  sale: string;
  /** What a guest is known by: the sale's id, or else the time between two clearings of the pad. */
  guest: string | symbol | undefined;
  digest: number;
  samples: number;
  placesDigest: number;
  attempt: number;
  age: Age;
  /** The time since the gate asked for another signature, if it did. */
  sinceRequest?: Age;
}

export class Submissions {
  readonly #deviceModel: string | undefined;
  #last: Last | undefined;

  constructor(deviceModel: string | undefined) {
    this.#deviceModel = deviceModel;
  }

  /** Make the request, or nothing if the ink is, or begins with, that of the sale before. */
  make(ink: Ink | SignaturePadData, { userId, sessionId }: Sale): Outgoing | undefined {
    const text = JSON.stringify(ink);
    const [sale, digest, places] = [JSON.stringify([userId, sessionId]), hash(text), placesOf(ink)];
    let last = this.#last;
    if (last && last.sale !== sale) {
      if (hash(places.slice(0, last.samples).join()) === last.placesDigest) return undefined;
      last = undefined;
    }
    // Done pressed twice must not look like a replayed capture, so the same ink keeps its id.
    if (last?.digest !== digest) {
      const origin = origins.get(ink);
      const guest = sessionId ?? origin?.visit;
      const isRetry =
        last?.guest === guest && (last?.sinceRequest?.() ?? Infinity) < GUEST_PATIENCE_MS;
      last = this.#last = {
        id: randomId(),
        sale,
        guest,
        digest,
        samples: places.length,
        placesDigest: hash(places.join()),
        attempt: last && isRetry ? last.attempt + 1 : 1,
        age: origin?.age ?? stopwatch(ageAtDoneMs(ink)),
      };
    }
    const submission = {
      signature_id: last.id,
      // This is a copy, because signature_pad goes on writing to the array that it hands out.
      ink: JSON.parse(text) as typeof ink,
      captured_at: new Date(Date.now() - last.age()).toISOString(),
      user_id: userId,
      session_id: sessionId,
      device_model: this.#deviceModel,
      pointer: Array.isArray(ink) ? undefined : ink.pointer,
      // The gate counts a known customer's attempts, but keeps nothing about a guest.
      attempt: userId ? undefined : last.attempt,
    };
    return { submission, age: last.age };
  }

  answered(signatureId: string, verdict: Verdict | undefined): void {
    if (this.#last?.id !== signatureId) return;
    this.#last.sinceRequest = verdict?.decision === "reacquire" ? stopwatch() : undefined;
  }
}

function placesOf(ink: Ink | SignaturePadData): unknown[] {
  if (Array.isArray(ink)) return pointsOf(ink).map(({ x, y }) => [x, y]);
  return ink.x.map((x, i) => [x, ink.y[i]]);
}

/** signature_pad dates its points. Other ink is taken to end at Done, as is any dated otherwise. */
function ageAtDoneMs(ink: Ink | SignaturePadData): number {
  const ageMs = Date.now() - ((Array.isArray(ink) ? pointsOf(ink).pop()?.time : undefined) ?? NaN);
  return ageMs > 0 && ageMs < 864e5 ? ageMs : 0;
}

// A page on plain HTTP has neither `crypto.randomUUID` nor `crypto.subtle`.

function randomId(): string {
  const bytes = crypto.getRandomValues(new Uint8Array(16));
  return Array.from(bytes, (byte) => byte.toString(16).padStart(2, "0")).join("");
}

/** The 32-bit FNV-1a hash. */
function hash(text: string): number {
  let value = 0x811c9dc5;
  for (let i = 0; i < text.length; i++) value = Math.imul(value ^ text.charCodeAt(i), 0x01000193);
  return value;
}
