/** The shapes in which a signature's samples are handed to the client. */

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

/** Whether there is no sample at all. */
export function isEmpty(ink: Ink | SignaturePadData): boolean {
  if (!Array.isArray(ink)) return ink.x.length === 0;
  return ink.every((stroke) => ("points" in stroke ? stroke.points : stroke).length === 0);
}
