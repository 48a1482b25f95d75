/** The shapes in which a signature's samples are handed to the client. */

import type { Age } from "./clock.js";

/** What the customer signed with. */
export type Pointer = "pen" | "finger" | "mouse";

/** In-contact samples in columns of equal length. `stroke` changes at each pen lift. */
export interface Ink {
  /** Milliseconds from any origin. A device without a clock gives `sample_rate_hz` instead. */
  t?: number[];
  x: number[];
  y: number[];
  stroke: number[];
  pressure?: number[];
  sample_rate_hz?: number;
  units_per_mm?: number;
  y_axis?: "up" | "down";
  /** It lets the gateway's messages say "finger" or "pen". */
  pointer?: Pointer;
}

/** What signature_pad's `toData()` returns: lists of points in version 2, and groups since. */
export type SignaturePadData = (readonly object[] | { points: readonly object[] })[];

/** What is known of ink besides its samples. @internal */
export interface Origin {
  /** The time since the last sample. */
  age: Age;
  /** It stays the same until the pad is cleared. */
  visit?: symbol;
}

/** The origin of the ink that an element has handed out. @internal */
export const origins = new WeakMap<object, Origin>();

/** The points of signature_pad's data, in order. @internal */
export function pointsOf(data: SignaturePadData): { x?: number; y?: number; time?: number }[] {
  return data.flatMap((stroke) => ("points" in stroke ? stroke.points : stroke));
}

/** Whether there is no sample at all. */
export function isEmpty(ink: Ink | SignaturePadData): boolean {
  return (Array.isArray(ink) ? pointsOf(ink) : ink.x).length === 0;
}
