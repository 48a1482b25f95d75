/** A signing element and a till's client. Importing this module defines `<inkgate-pad>`. */

export { InkgatePad } from "./element.js";
export type { Ink, Pointer, SignaturePadData } from "./ink.js";
export { picture } from "./picture.js";
export { Queue, type QueueOptions } from "./queue.js";
export type { Sale } from "./submissions.js";
export { Till, type Answer, type Outcome, type TillOptions } from "./till.js";
