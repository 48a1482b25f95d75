/** `<inkgate-pad>`, the area to sign in. It records and draws ink, and sends nothing. */

import { isEmpty, type Ink, type Pointer } from "./ink.js";
import { boxAround, Drawing, type Box } from "./picture.js";
import { Recorder, type Sample } from "./recorder.js";

const TAG = "inkgate-pad";
const STYLE = `
  :host {
    display: block; position: relative; box-sizing: border-box; height: 12rem;
    border: 1px solid; cursor: crosshair;
    touch-action: none; user-select: none; -webkit-user-select: none;
  }
  :host([hidden]) { display: none; }
  svg { position: absolute; top: 0; left: 0; width: 100%; height: 100%; touch-action: none; }`;
const POINTERS: Partial<Record<string, Pointer>> = { pen: "pen", touch: "finger" };

// A framework may import this module on a server, which has no DOM.
const hasDom = typeof HTMLElement !== "undefined";
const Base = (hasDom ? HTMLElement : Object) as typeof HTMLElement;

/** The signing element. It fires `input` whenever its ink changes. */
export class InkgatePad extends Base {
  readonly #drawing = new Drawing(2.4);
  readonly #resizes = new ResizeObserver(() => {
    this.#showAllInk();
  });
  #recorder = new Recorder();
  /** The ink on show. After `finish` it outlasts its recorder, until there is new writing. */
  #ink = this.#recorder.ink();
  #isFinished = false;
  /** The pad's area when the signature began. Its CSS pixels stay the ink's units. */
  #frame: Box = { left: 0, top: 0, right: 0, bottom: 0 };

  constructor() {
    super();
    const root = this.attachShadow({ mode: "open" });
    // Unlike a <style>, this is allowed under a strict content security policy.
    const sheet = new CSSStyleSheet();
    sheet.replaceSync(STYLE);
    root.adoptedStyleSheets = [sheet];
    const surface = root.appendChild(this.#drawing.svg);
    surface.addEventListener("pointerdown", (event) => {
      this.#down(event);
    });
    for (const type of ["pointermove", "pointerup", "pointercancel"] as const) {
      surface.addEventListener(type, (event) => {
        this.#follow(event);
      });
    }
    // A long press would open a menu. Chromium would take a fast stroke for a fling, even
    // under `touch-action: none`, and spend the next tap on stopping it.
    for (const type of ["contextmenu", "touchstart", "touchmove"]) {
      surface.addEventListener(type, preventDefault, { passive: false });
    }
  }

  connectedCallback(): void {
    if (!this.hasAttribute("role")) this.setAttribute("role", "img");
    if (!this.hasAttribute("aria-label")) this.setAttribute("aria-label", "Signing area");
    this.#resizes.observe(this);
  }

  disconnectedCallback(): void {
    this.#resizes.disconnect();
  }

  /** The ink on show. */
  get ink(): Ink {
    return this.#ink;
  }

  get isEmpty(): boolean {
    return isEmpty(this.#ink);
  }

  /** End the signature, and return it. It stays on show until the next one begins. */
  finish(): Ink {
    this.#recorder = new Recorder();
    this.#isFinished = true;
    return this.#ink;
  }

  clear(): void {
    this.#recorder = new Recorder();
    this.#isFinished = false;
    this.#update();
  }

  #down(event: PointerEvent): void {
    if (event.button !== 0) return;
    if (this.#recorder.isBlank) this.#startFrame();
    const pointer = POINTERS[event.pointerType] ?? "mouse";
    // No other pointer of its kind is down, so a contact that is still open lifted unseen.
    if (event.isPrimary) this.#recorder.upAll(pointer, event.timeStamp);
    this.#recorder.down(event.pointerId, pointer, this.#sampler()(event));
    this.#update();
    // An event that a script made has no pointer to capture.
    if (event.isTrusted) this.#drawing.svg.setPointerCapture(event.pointerId);
  }

  #follow(event: PointerEvent): void {
    const { type, pointerId, timeStamp } = event;
    if (!this.#recorder.isDown(pointerId)) return;
    if (type === "pointerup") this.#recorder.up(pointerId, timeStamp);
    else if (type === "pointercancel") this.#recorder.cancel(pointerId, timeStamp);
    else {
      for (const sample of sinceLastFrame(event).map(this.#sampler())) {
        this.#recorder.move(pointerId, sample);
      }
    }
    this.#update();
  }

  /** Return a function that reads an event in the ink's units, however the pad is transformed. */
  #sampler(): (event: PointerEvent) => Sample {
    const toInk = this.#drawing.svg.getScreenCTM()?.inverse();
    return ({ clientX, clientY, timeStamp, pressure }) => {
      const { x, y } = new DOMPoint(clientX, clientY).matrixTransform(toInk);
      return { t: timeStamp, x, y, pressure };
    };
  }

  #update(): void {
    const ink = this.#recorder.ink();
    if (isEmpty(ink) && (this.#isFinished || this.isEmpty)) return;
    this.#isFinished = false;
    this.#ink = ink;
    this.#drawing.draw(ink);
    this.dispatchEvent(new Event("input", { bubbles: true, composed: true }));
  }

  #startFrame(): void {
    this.#frame = { left: 0, top: 0, right: this.clientWidth, bottom: this.clientHeight };
    this.#drawing.show(this.#frame);
  }

  /** Scale the ink to the pad's new size, so that none is cut off when the screen is turned. */
  #showAllInk(): void {
    if (this.isEmpty) return;
    const ink = boxAround(this.#ink);
    this.#drawing.show({
      left: Math.min(ink.left, this.#frame.left),
      top: Math.min(ink.top, this.#frame.top),
      right: Math.max(ink.right, this.#frame.right),
      bottom: Math.max(ink.bottom, this.#frame.bottom),
    });
  }
}

/** Return an event's samples. Only secure pages are told of those between two frames. */
function sinceLastFrame(event: PointerEvent): PointerEvent[] {
  const samples = (event as Partial<PointerEvent>).getCoalescedEvents?.();
  return samples?.length ? samples : [event];
}

function preventDefault(event: Event): void {
  if (event.cancelable) event.preventDefault();
}

if (hasDom && !customElements.get(TAG)) customElements.define(TAG, InkgatePad);

declare global {
  interface HTMLElementTagNameMap {
    "inkgate-pad": InkgatePad;
  }
}
