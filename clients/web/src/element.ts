/** `<inkgate-pad>`, the area to sign in. It records and draws ink, and sends nothing. */

import { stopwatch, type Age } from "./clock.js";
import { Drawing } from "./drawing.js";
import { origins, type Ink, type Pointer } from "./ink.js";
import { boxAround, show, type Box } from "./picture.js";
import { Recorder } from "./recorder.js";
import { Timing } from "./timing.js";

const TAG = "inkgate-pad";
/** The distance between the marks by which the pad finds its place on the screen. */
const MARK_PX = 1000;
const STYLE = `
  :host {
    display: block; position: relative; box-sizing: border-box; height: 12rem;
    border: 1px solid; cursor: crosshair;
    touch-action: none; user-select: none; -webkit-user-select: none;
  }
  :host([hidden]) { display: none; }
  svg, div, i { position: absolute; top: 0; left: 0; }
  svg { width: 100%; height: 100%; touch-action: none; }
  div { width: 0; height: 0; overflow: hidden; }
  i:nth-child(2) { left: ${MARK_PX}px; }
  i:nth-child(3) { top: ${MARK_PX}px; }`;
const POINTERS: Partial<Record<string, Pointer>> = { pen: "pen", touch: "finger" };
/** A finished signature gives way only to this much writing. Less is a stray touch. */
const LEAST_WRITING_PX = 40;
/** A stray touch is no part of writing that begins this much later. */
const STRAY_GAP_MS = 1000;

// A framework may import this module on a server, which has no DOM.
const hasDom = typeof HTMLElement !== "undefined";
const Base = (hasDom ? HTMLElement : Object) as typeof HTMLElement;

/** One signature. */
class Sheet {
  readonly recorder = new Recorder();
  readonly timing = new Timing();
  /** Where the pad was at each pointer's last event. */
  readonly placements = new Map<number, string>();
  /** The pad's area when the signature began. Its CSS pixels stay the ink's units. */
  frame: Box = { left: 0, top: 0, right: 0, bottom: 0 };
  /** What the pad shows: the frame, and any ink beyond it once the pad has changed size. */
  view = this.frame;
  lastEventMs = -Infinity;
  age: Age = stopwatch();
}

/** The signing element. It fires `input` whenever its ink changes, and when it is cleared. */
export class InkgatePad extends Base {
  readonly #drawing = new Drawing();
  readonly #marks = [0, 1, 2].map(() => document.createElement("i"));
  readonly #resizes = new ResizeObserver(() => {
    this.#showAllInk();
  });
  /** The sheet that takes events. */
  #sheet = new Sheet();
  /** After `finish` this is the sheet before, until there is new writing. */
  #shown = this.#sheet;
  #ink: Ink | undefined;
  #visit = Symbol();

  constructor() {
    super();
    const root = this.attachShadow({ mode: "open" });
    // Unlike a <style>, this is allowed under a strict content security policy.
    const sheet = new CSSStyleSheet();
    sheet.replaceSync(STYLE);
    root.adoptedStyleSheets = [sheet];
    const surface = root.appendChild(this.#drawing.svg);
    root.appendChild(document.createElement("div")).append(...this.#marks);
    surface.addEventListener("pointerdown", (event) => {
      this.#down(event);
    });
    for (const type of ["pointermove", "pointerup", "pointercancel"] as const) {
      surface.addEventListener(type, (event) => {
        if (this.#sheet.recorder.isDown(event.pointerId)) this.#record(event);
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
    if (!this.#ink) {
      const { recorder, timing, age } = this.#shown;
      this.#ink = timing.vetted(recorder.ink());
      origins.set(this.#ink, { age, visit: this.#visit });
    }
    return this.#ink;
  }

  get isEmpty(): boolean {
    return !this.#shown.recorder.head;
  }

  /** End the signature, and return it. It stays on show until the next one begins. */
  finish(): Ink {
    this.#sheet = new Sheet();
    return this.ink;
  }

  /** Wipe the pad for the next customer. */
  clear(): void {
    this.#shown = this.#sheet = new Sheet();
    this.#visit = Symbol();
    this.#drawing.follow(this.#shown.recorder);
    this.#announce();
  }

  #down(event: PointerEvent): void {
    if (event.button !== 0) return;
    const { recorder, lastEventMs } = this.#sheet;
    const isAfterStray =
      this.#sheet !== this.#shown && event.timeStamp - lastEventMs > STRAY_GAP_MS;
    if (recorder.isIdle && (isAfterStray || !recorder.head)) this.#sheet = new Sheet();
    if (!this.#sheet.recorder.head) this.#startFrame();
    this.#record(event);
    // An event that a script made has no pointer to capture.
    if (event.isTrusted) this.#drawing.svg.setPointerCapture(event.pointerId);
  }

  #record(event: PointerEvent): void {
    const { type, pointerId: id } = event;
    const { recorder, timing, placements } = this.#sheet;
    const events = type === "pointermove" ? sinceLastFrame(event) : [event];
    const times = timing.times(event, events);
    const { toInk, placement } = this.#locate();
    const isDisplaced = placement !== placements.get(id);
    placements.set(id, placement);
    events.forEach(({ clientX, clientY, pressure }, i) => {
      const t = times[i] ?? 0;
      const { x, y } = new DOMPoint(clientX, clientY).matrixTransform(toInk);
      const sample = { t, x, y, pressure };
      if (type === "pointerup") recorder.up(id, t);
      else if (type === "pointercancel") recorder.cancel(id, t);
      else if (type === "pointermove") recorder[isDisplaced ? "displace" : "move"](id, sample);
      else {
        const pointer = POINTERS[event.pointerType] ?? "mouse";
        // No other pointer of its kind is down, so a contact that is still open lifted unseen.
        if (event.isPrimary) recorder.upAll(pointer, t);
        recorder.down(id, pointer, sample);
      }
    });
    this.#sheet.lastEventMs = event.timeStamp;
    this.#update();
  }

  /**
   * Find the way from the screen to the ink's units, however the pad is transformed. WebKit's
   * `getScreenCTM` leaves out CSS transforms, so the places of three marks are measured.
   */
  #locate(): { toInk: DOMMatrix; placement: string } {
    const [corner, across, down] = this.#marks.map((mark) => mark.getBoundingClientRect()) as [
      DOMRect,
      DOMRect,
      DOMRect,
    ];
    const axis = ({ x, y }: DOMRect) => [(x - corner.x) / MARK_PX, (y - corner.y) / MARK_PX];
    const { left, top, right, bottom } = this.#sheet.view;
    const { clientWidth: width, clientHeight: height } = this;
    const toScreen = new DOMMatrix([...axis(across), ...axis(down), corner.x, corner.y])
      .translate(width / 2, height / 2)
      .scale(Math.min(width / (right - left), height / (bottom - top)) || 1)
      .translate(-(left + right) / 2, -(top + bottom) / 2);
    // When the screen turns, a finger gets a new place even if the pad keeps its own.
    const angle = (screen as Partial<Screen>).orientation?.angle;
    const placement = [...toScreen.toFloat64Array(), innerWidth, angle].join();
    return { toInk: toScreen.inverse(), placement };
  }

  #update(): void {
    const sheet = this.#sheet;
    if (sheet !== this.#shown) {
      if (!sheet.recorder.head) return;
      if (!this.isEmpty && sheet.recorder.travelPx < LEAST_WRITING_PX) return;
      this.#shown = sheet;
      show(this.#drawing.svg, sheet.view);
    }
    if (!this.#drawing.follow(sheet.recorder)) return;
    sheet.age = stopwatch();
    this.#announce();
  }

  #announce(): void {
    this.#ink = undefined;
    this.dispatchEvent(new Event("input", { bubbles: true, composed: true }));
  }

  #startFrame(): void {
    const sheet = this.#sheet;
    sheet.view = sheet.frame = {
      left: 0,
      top: 0,
      right: this.clientWidth,
      bottom: this.clientHeight,
    };
    if (sheet === this.#shown) show(this.#drawing.svg, sheet.view);
  }

  /** Scale the ink to the pad's new size, so that none is cut off when the screen is turned. */
  #showAllInk(): void {
    if (!this.#sheet.recorder.head) this.#startFrame();
    if (this.isEmpty) return;
    const [ink, { frame }] = [boxAround(this.ink), this.#shown];
    this.#shown.view = {
      left: Math.min(ink.left, frame.left),
      top: Math.min(ink.top, frame.top),
      right: Math.max(ink.right, frame.right),
      bottom: Math.max(ink.bottom, frame.bottom),
    };
    show(this.#drawing.svg, this.#shown.view);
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
