// Turns Pointer Events into `pen-samples` events, one for each stroke. A web till can copy this file.

export class Capture {
  // `ids` holds `user_id` and `device_id`. `send` gets each event. `onInk` is called when `ink` changes.
  constructor(element, ids, send, onInk) {
    Object.assign(this, { element, ids, send, onInk });
    this.clear();
    element.addEventListener("pointerdown", (event) => this.#down(event));
    element.addEventListener("pointermove", (event) => this.#move(event));
    for (const type of ["pointerup", "pointercancel"]) {
      element.addEventListener(type, (event) => this.#up(event));
    }
    // A long press would open a menu.
    element.addEventListener("contextmenu", (event) => event.preventDefault());
  }

  // Start again under a new id. The gate asks nothing about the abandoned signature.
  clear() {
    this.signatureId = crypto.randomUUID();
    this.ink = { t: [], x: [], y: [], stroke: [], pressure: [] };
    this.isOpen = true;
    this.seq = 0;
    this.sent = 0;
    this.pointer = null;
    this.onInk(this.ink);
  }

  // End the signature. Its verdict follows.
  finish() {
    if (this.isOpen) this.#flush(true);
    this.close();
  }

  // Take no more samples. The next touch starts a new signature.
  close() {
    this.isOpen = false;
    this.pointer = null;
  }

  #down(event) {
    if (event.button !== 0) return;
    // One pointer writes at a time. A pen displaces a touch, which was then a resting palm.
    if (this.pointer) {
      if (this.pointer.pointerType !== "touch" || event.pointerType !== "pen") return;
      for (const column of Object.values(this.ink)) column.length = this.sent;
    }
    if (!this.isOpen) this.clear();
    if (this.seq === 0) this.capturedAt = new Date().toISOString();
    this.pointer = event;
    this.element.setPointerCapture(event.pointerId);
    this.#add([event]);
  }

  #move(event) {
    if (event.pointerId !== this.pointer?.pointerId) return;
    // The browser fires once a frame, and holds the samples between frames here.
    const coalesced = event.getCoalescedEvents?.();
    this.#add(coalesced?.length ? coalesced : [event]);
  }

  #up(event) {
    if (event.pointerId !== this.pointer?.pointerId) return;
    this.#flush(false);
    this.pointer = null;
  }

  #add(samples) {
    const box = this.element.getBoundingClientRect();
    const rounded = (value) => Math.round(value * 1000) / 1000;
    for (const sample of samples) {
      this.ink.t.push(rounded(sample.timeStamp));
      // CSS pixels, so that the screen's pixel ratio changes nothing.
      this.ink.x.push(rounded(sample.clientX - box.left));
      this.ink.y.push(rounded(sample.clientY - box.top));
      this.ink.stroke.push(this.seq);
      this.ink.pressure.push(rounded(sample.pressure));
    }
    this.onInk(this.ink);
  }

  #flush(last) {
    const event = { ...this.ids, signature_id: this.signatureId, seq: this.seq, last };
    for (const [name, column] of Object.entries(this.ink)) event[name] = column.slice(this.sent);
    if (this.seq === 0 && this.pointer) {
      event.captured_at = this.capturedAt;
      event.device_model = `web-${this.pointer.pointerType}`;
    }
    this.sent = this.ink.t.length;
    this.seq += 1;
    this.send(event);
  }
}
