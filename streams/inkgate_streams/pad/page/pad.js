// Generated from clients/web by 'make clients'. Do not edit.
var __typeError = (msg) => {
  throw TypeError(msg);
};
var __accessCheck = (obj, member, msg) => member.has(obj) || __typeError("Cannot " + msg);
var __privateGet = (obj, member, getter) => (__accessCheck(obj, member, "read from private field"), getter ? getter.call(obj) : member.get(obj));
var __privateAdd = (obj, member, value) => member.has(obj) ? __typeError("Cannot add the same private member more than once") : member instanceof WeakSet ? member.add(obj) : member.set(obj, value);
var __privateSet = (obj, member, value, setter) => (__accessCheck(obj, member, "write to private field"), setter ? setter.call(obj, value) : member.set(obj, value), value);
var __privateMethod = (obj, member, method) => (__accessCheck(obj, member, "access private method"), method);

// src/ink.ts
function isEmpty(ink) {
  if (!Array.isArray(ink)) return ink.x.length === 0;
  return ink.every((stroke) => ("points" in stroke ? stroke.points : stroke).length === 0);
}

// src/picture.ts
var SVG = "http://www.w3.org/2000/svg";
var MARGIN = 0.03;
var _path;
var Drawing = class {
  constructor(lineWidthPx) {
    this.svg = document.createElementNS(SVG, "svg");
    __privateAdd(this, _path, this.svg.appendChild(document.createElementNS(SVG, "path")));
    const attributes = {
      fill: "none",
      stroke: "currentColor",
      "stroke-width": String(lineWidthPx),
      "stroke-linecap": "round",
      "stroke-linejoin": "round",
      "vector-effect": "non-scaling-stroke"
    };
    for (const [name, value] of Object.entries(attributes)) __privateGet(this, _path).setAttribute(name, value);
  }
  draw({ x, y, stroke }) {
    const steps = x.map(
      (across, i) => stroke[i] === stroke[i - 1] ? `L${across} ${y[i] ?? 0}` : `M${across} ${y[i] ?? 0}h.01`
    );
    __privateGet(this, _path).setAttribute("d", steps.join(""));
  }
  show({ left, top, right, bottom }) {
    this.svg.setAttribute("viewBox", `${left} ${top} ${right - left} ${bottom - top}`);
  }
};
_path = new WeakMap();
function boxAround({ x, y }) {
  const least = (values) => values.reduce((a, b) => Math.min(a, b));
  const most = (values) => values.reduce((a, b) => Math.max(a, b));
  const margin = MARGIN * Math.max(most(x) - least(x), most(y) - least(y)) || 1;
  return {
    left: least(x) - margin,
    top: least(y) - margin,
    right: most(x) + margin,
    bottom: most(y) + margin
  };
}
function picture(ink) {
  const upright = ink.y_axis === "up" ? { ...ink, y: ink.y.map((y) => -y) } : ink;
  const drawing = new Drawing(1.6);
  drawing.draw(upright);
  if (ink.x.length > 0) drawing.show(boxAround(upright));
  return drawing.svg;
}

// src/recorder.ts
var STEP_PX = 10;
var LONGEST_DOT_MS = 500;
var _contacts, _down;
var Recorder = class {
  constructor() {
    __privateAdd(this, _contacts, []);
    __privateAdd(this, _down, /* @__PURE__ */ new Map());
  }
  down(id, pointer, sample) {
    this.up(id, sample.t);
    const contact = {
      pointer,
      samples: [sample],
      startMs: sample.t,
      endMs: Infinity,
      travelPx: 0,
      lastStep: sample
    };
    __privateGet(this, _contacts).push(contact);
    __privateGet(this, _down).set(id, contact);
  }
  /** Whether nothing has touched the pad yet. */
  get isBlank() {
    return __privateGet(this, _contacts).length === 0;
  }
  isDown(id) {
    return __privateGet(this, _down).has(id);
  }
  move(id, sample) {
    const contact = __privateGet(this, _down).get(id);
    if (!contact) return;
    contact.samples.push(sample);
    const stepPx = Math.hypot(sample.x - contact.lastStep.x, sample.y - contact.lastStep.y);
    if (stepPx >= STEP_PX) {
      contact.travelPx += stepPx;
      contact.lastStep = sample;
    }
  }
  up(id, timeMs) {
    const contact = __privateGet(this, _down).get(id);
    if (contact) contact.endMs = timeMs;
    __privateGet(this, _down).delete(id);
  }
  /** End every contact of one kind of pointer. */
  upAll(pointer, timeMs) {
    for (const [id, contact] of __privateGet(this, _down)) if (contact.pointer === pointer) this.up(id, timeMs);
  }
  /** End a contact that the system took away, as it does a palm's. What was written stays. */
  cancel(id, timeMs) {
    const contact = __privateGet(this, _down).get(id);
    this.up(id, timeMs);
    if (contact?.travelPx === 0) __privateSet(this, _contacts, __privateGet(this, _contacts).filter((c) => c !== contact));
  }
  /** The writing so far, timed from its first sample. Only a pen's has pressure. */
  ink() {
    const pens = __privateGet(this, _contacts).filter((contact) => contact.pointer === "pen");
    const strokes = longestWriting(pens.length ? pens : __privateGet(this, _contacts).filter(isWriting));
    const first = strokes[0];
    const samples = strokes.flatMap((stroke) => stroke.samples);
    const column = (value) => samples.map((sample) => Math.round(value(sample) * 1e3) / 1e3);
    return {
      t: column((sample) => sample.t - (first?.startMs ?? 0)),
      x: column((sample) => sample.x),
      y: column((sample) => sample.y),
      stroke: strokes.flatMap((stroke, number) => stroke.samples.map(() => number)),
      ...pens.length > 0 && { pressure: column((sample) => sample.pressure) },
      ...first && { pointer: first.pointer }
    };
  }
};
_contacts = new WeakMap();
_down = new WeakMap();
function isWriting({ pointer, travelPx, startMs, endMs }) {
  return pointer !== "finger" || travelPx > 0 || endMs - startMs <= LONGEST_DOT_MS;
}
function longestWriting(contacts) {
  let best = { travelPx: 0 };
  const candidates = [best];
  for (const contact of contacts) {
    const before = candidates.filter(({ last }) => !last || last.endMs <= contact.startMs).reduce((a, b) => b.travelPx > a.travelPx ? b : a);
    const series = { last: contact, before, travelPx: before.travelPx + contact.travelPx + 1 };
    candidates.push(series);
    if (series.travelPx > best.travelPx) best = series;
  }
  const strokes = [];
  for (let at = best; at?.last; at = at.before) strokes.push(at.last);
  return strokes.reverse();
}

// src/element.ts
var TAG = "inkgate-pad";
var STYLE = `
  :host {
    display: block; position: relative; box-sizing: border-box; height: 12rem;
    border: 1px solid; cursor: crosshair;
    touch-action: none; user-select: none; -webkit-user-select: none;
  }
  :host([hidden]) { display: none; }
  svg { position: absolute; top: 0; left: 0; width: 100%; height: 100%; touch-action: none; }`;
var POINTERS = { pen: "pen", touch: "finger" };
var hasDom = typeof HTMLElement !== "undefined";
var Base = hasDom ? HTMLElement : Object;
var _drawing, _resizes, _recorder, _ink, _isFinished, _frame, _InkgatePad_instances, down_fn, follow_fn, sampler_fn, update_fn, startFrame_fn, showAllInk_fn;
var InkgatePad = class extends Base {
  constructor() {
    super();
    __privateAdd(this, _InkgatePad_instances);
    __privateAdd(this, _drawing, new Drawing(2.4));
    __privateAdd(this, _resizes, new ResizeObserver(() => {
      __privateMethod(this, _InkgatePad_instances, showAllInk_fn).call(this);
    }));
    __privateAdd(this, _recorder, new Recorder());
    /** The ink on show. After `finish` it outlasts its recorder, until there is new writing. */
    __privateAdd(this, _ink, __privateGet(this, _recorder).ink());
    __privateAdd(this, _isFinished, false);
    /** The pad's area when the signature began. Its CSS pixels stay the ink's units. */
    __privateAdd(this, _frame, { left: 0, top: 0, right: 0, bottom: 0 });
    const root = this.attachShadow({ mode: "open" });
    const sheet = new CSSStyleSheet();
    sheet.replaceSync(STYLE);
    root.adoptedStyleSheets = [sheet];
    const surface = root.appendChild(__privateGet(this, _drawing).svg);
    surface.addEventListener("pointerdown", (event) => {
      __privateMethod(this, _InkgatePad_instances, down_fn).call(this, event);
    });
    for (const type of ["pointermove", "pointerup", "pointercancel"]) {
      surface.addEventListener(type, (event) => {
        __privateMethod(this, _InkgatePad_instances, follow_fn).call(this, event);
      });
    }
    for (const type of ["contextmenu", "touchstart", "touchmove"]) {
      surface.addEventListener(type, preventDefault, { passive: false });
    }
  }
  connectedCallback() {
    if (!this.hasAttribute("role")) this.setAttribute("role", "img");
    if (!this.hasAttribute("aria-label")) this.setAttribute("aria-label", "Signing area");
    __privateGet(this, _resizes).observe(this);
  }
  disconnectedCallback() {
    __privateGet(this, _resizes).disconnect();
  }
  /** The ink on show. */
  get ink() {
    return __privateGet(this, _ink);
  }
  get isEmpty() {
    return isEmpty(__privateGet(this, _ink));
  }
  /** End the signature, and return it. It stays on show until the next one begins. */
  finish() {
    __privateSet(this, _recorder, new Recorder());
    __privateSet(this, _isFinished, true);
    return __privateGet(this, _ink);
  }
  clear() {
    __privateSet(this, _recorder, new Recorder());
    __privateSet(this, _isFinished, false);
    __privateMethod(this, _InkgatePad_instances, update_fn).call(this);
  }
};
_drawing = new WeakMap();
_resizes = new WeakMap();
_recorder = new WeakMap();
_ink = new WeakMap();
_isFinished = new WeakMap();
_frame = new WeakMap();
_InkgatePad_instances = new WeakSet();
down_fn = function(event) {
  if (event.button !== 0) return;
  if (__privateGet(this, _recorder).isBlank) __privateMethod(this, _InkgatePad_instances, startFrame_fn).call(this);
  const pointer = POINTERS[event.pointerType] ?? "mouse";
  if (event.isPrimary) __privateGet(this, _recorder).upAll(pointer, event.timeStamp);
  __privateGet(this, _recorder).down(event.pointerId, pointer, __privateMethod(this, _InkgatePad_instances, sampler_fn).call(this)(event));
  __privateMethod(this, _InkgatePad_instances, update_fn).call(this);
  if (event.isTrusted) __privateGet(this, _drawing).svg.setPointerCapture(event.pointerId);
};
follow_fn = function(event) {
  const { type, pointerId, timeStamp } = event;
  if (!__privateGet(this, _recorder).isDown(pointerId)) return;
  if (type === "pointerup") __privateGet(this, _recorder).up(pointerId, timeStamp);
  else if (type === "pointercancel") __privateGet(this, _recorder).cancel(pointerId, timeStamp);
  else {
    for (const sample of sinceLastFrame(event).map(__privateMethod(this, _InkgatePad_instances, sampler_fn).call(this))) {
      __privateGet(this, _recorder).move(pointerId, sample);
    }
  }
  __privateMethod(this, _InkgatePad_instances, update_fn).call(this);
};
/** Return a function that reads an event in the ink's units, however the pad is transformed. */
sampler_fn = function() {
  const toInk = __privateGet(this, _drawing).svg.getScreenCTM()?.inverse();
  return ({ clientX, clientY, timeStamp, pressure }) => {
    const { x, y } = new DOMPoint(clientX, clientY).matrixTransform(toInk);
    return { t: timeStamp, x, y, pressure };
  };
};
update_fn = function() {
  const ink = __privateGet(this, _recorder).ink();
  if (isEmpty(ink) && (__privateGet(this, _isFinished) || this.isEmpty)) return;
  __privateSet(this, _isFinished, false);
  __privateSet(this, _ink, ink);
  __privateGet(this, _drawing).draw(ink);
  this.dispatchEvent(new Event("input", { bubbles: true, composed: true }));
};
startFrame_fn = function() {
  __privateSet(this, _frame, { left: 0, top: 0, right: this.clientWidth, bottom: this.clientHeight });
  __privateGet(this, _drawing).show(__privateGet(this, _frame));
};
/** Scale the ink to the pad's new size, so that none is cut off when the screen is turned. */
showAllInk_fn = function() {
  if (this.isEmpty) return;
  const ink = boxAround(__privateGet(this, _ink));
  __privateGet(this, _drawing).show({
    left: Math.min(ink.left, __privateGet(this, _frame).left),
    top: Math.min(ink.top, __privateGet(this, _frame).top),
    right: Math.max(ink.right, __privateGet(this, _frame).right),
    bottom: Math.max(ink.bottom, __privateGet(this, _frame).bottom)
  });
};
function sinceLastFrame(event) {
  const samples = event.getCoalescedEvents?.();
  return samples?.length ? samples : [event];
}
function preventDefault(event) {
  if (event.cancelable) event.preventDefault();
}
if (hasDom && !customElements.get(TAG)) customElements.define(TAG, InkgatePad);

// src/post.ts
var DECISIONS = ["accept", "reacquire", "refer"];
var ERRORS = {
  400: "invalid",
  401: "unauthorized",
  403: "forbidden",
  409: "invalid",
  413: "invalid",
  415: "invalid",
  500: "failed"
};
async function post(gateway, body, timeoutMs) {
  const request = new AbortController();
  let timer;
  const late = new Promise((resolve) => {
    timer = setTimeout(resolve, timeoutMs, unavailable("The gateway did not answer in time"));
  });
  try {
    return await Promise.race([exchange(gateway, body, request.signal), late]);
  } catch (error) {
    return unavailable(`The gateway could not be reached: ${String(error)}`);
  } finally {
    clearTimeout(timer);
    request.abort();
  }
}
async function exchange(gateway, body, signal) {
  const { url, token, language } = gateway;
  const response = await fetch(`${url.replace(/\/+$/, "")}/v1/signatures`, {
    method: "POST",
    headers: {
      Authorization: `Bearer ${typeof token === "string" ? token : await token(body.user_id)}`,
      "Content-Type": "application/json",
      ...language && { "Accept-Language": language }
    },
    body: JSON.stringify(body),
    // Ink goes only where the till sent it.
    redirect: "error",
    signal
  });
  return read(response, body.signature_id);
}
async function read(response, signatureId) {
  const { status, headers } = response;
  const body = await response.json().catch(() => null) ?? {};
  if (body.signature_id === signatureId) {
    if (status === 202) return { kind: "stored" };
    if (status === 200 && DECISIONS.includes(body.decision)) {
      return { kind: "judged", verdict: body };
    }
  }
  const cause = typeof body.error === "string" && typeof body.message === "string" && body.message;
  const kind = cause || status === 413 ? ERRORS[status] : void 0;
  return {
    kind: kind ?? "unavailable",
    error: `HTTP ${status}: ${cause || "the response is not the gateway's"}`,
    retryAfterMs: 1e3 * Number(headers.get("Retry-After")) || 0
  };
}
function unavailable(error) {
  return { kind: "unavailable", error, retryAfterMs: 0 };
}

// src/forwarder.ts
var FIRST_WAIT_MS = 1e3;
var LONGEST_WAIT_MS = 6e4;
var TIMEOUT_MS = 3e4;
var _gateway, _queue, _report, _rounds, _timer, _waitMs, _isClosed, _Forwarder_instances, round_fn, sendAll_fn;
var Forwarder = class {
  constructor(gateway, queue, report) {
    __privateAdd(this, _Forwarder_instances);
    __privateAdd(this, _gateway);
    __privateAdd(this, _queue);
    __privateAdd(this, _report);
    __privateAdd(this, _rounds, Promise.resolve());
    __privateAdd(this, _timer);
    __privateAdd(this, _waitMs, FIRST_WAIT_MS);
    __privateAdd(this, _isClosed, false);
    __privateSet(this, _gateway, gateway);
    __privateSet(this, _queue, queue);
    __privateSet(this, _report, report);
  }
  /** Try each queued signature, once any round that is under way has ended. */
  flush() {
    return __privateSet(this, _rounds, __privateGet(this, _rounds).then(() => __privateMethod(this, _Forwarder_instances, round_fn).call(this)));
  }
  /** Plan a round, unless one is planned. The waits grow, and differ between tills. */
  flushLater(atLeastMs = 0) {
    if (__privateGet(this, _timer) !== void 0 || __privateGet(this, _isClosed)) return;
    const waitMs = Math.max(atLeastMs, __privateGet(this, _waitMs) * (0.5 + Math.random() / 2));
    __privateSet(this, _timer, setTimeout(() => void this.flush(), Math.min(waitMs, LONGEST_WAIT_MS)));
    __privateSet(this, _waitMs, Math.min(2 * __privateGet(this, _waitMs), LONGEST_WAIT_MS));
  }
  close() {
    __privateSet(this, _isClosed, true);
    clearTimeout(__privateGet(this, _timer));
  }
};
_gateway = new WeakMap();
_queue = new WeakMap();
_report = new WeakMap();
_rounds = new WeakMap();
_timer = new WeakMap();
_waitMs = new WeakMap();
_isClosed = new WeakMap();
_Forwarder_instances = new WeakSet();
round_fn = async function() {
  clearTimeout(__privateGet(this, _timer));
  __privateSet(this, _timer, void 0);
  try {
    const retryAfterMs = await __privateMethod(this, _Forwarder_instances, sendAll_fn).call(this);
    if (await __privateGet(this, _queue).size()) this.flushLater(retryAfterMs);
    else __privateSet(this, _waitMs, FIRST_WAIT_MS);
  } catch (error) {
    __privateGet(this, _report).call(this, `The queue could not be used: ${String(error)}`);
    this.flushLater();
  }
};
sendAll_fn = async function() {
  for (const id of await __privateGet(this, _queue).expire()) {
    __privateGet(this, _report).call(this, `Signature ${id} waited too long, and was deleted unsent`);
  }
  for (const id of await __privateGet(this, _queue).ids()) {
    if (__privateGet(this, _isClosed)) break;
    const submission = await __privateGet(this, _queue).get(id);
    if (!submission) continue;
    const reply = await post(__privateGet(this, _gateway), { ...submission, queued: true }, TIMEOUT_MS);
    switch (reply.kind) {
      case "judged":
      case "stored":
        await __privateGet(this, _queue).delete(id);
        break;
      case "invalid":
        await __privateGet(this, _queue).delete(id);
        __privateGet(this, _report).call(this, `Signature ${id} was refused, and deleted. ${reply.error}`);
        break;
      // These may hold for this signature alone, as when the token is another customer's.
      case "forbidden":
      case "failed":
        __privateGet(this, _report).call(this, `Signature ${id} stays in the queue. ${reply.error}`);
        break;
      case "unauthorized":
      case "unavailable":
        __privateGet(this, _report).call(this, `The queue waits. ${reply.error}`);
        return reply.retryAfterMs;
    }
  }
  return 0;
};

// src/till.ts
var FIRST_RETRY_MS = 100;
var GUEST_PATIENCE_MS = 6e4;
var _options, _timeoutMs, _forwarder, _last, _guest, _Till_instances, submission_fn, postWithRetries_fn, setAside_fn, _report2;
var Till = class {
  constructor(options) {
    __privateAdd(this, _Till_instances);
    __privateAdd(this, _options);
    __privateAdd(this, _timeoutMs);
    __privateAdd(this, _forwarder);
    __privateAdd(this, _last, { digest: NaN, id: "", attempt: 1 });
    __privateAdd(this, _guest, { attempt: 0, askedAtMs: 0, sessionId: void 0 });
    /** Tell the listener of a problem. If it throws, the sale and the queue still go on. */
    __privateAdd(this, _report2, (problem) => {
      queueMicrotask(() => {
        (__privateGet(this, _options).onProblem ?? console.warn)(problem);
      });
    });
    __privateSet(this, _options, options);
    __privateSet(this, _timeoutMs, options.timeoutMs ?? 3e3);
    if (!(__privateGet(this, _timeoutMs) > 0)) throw new RangeError("timeoutMs must be positive");
    if (typeof options.url !== "string" || !options.token) {
      throw new TypeError("A till needs the gateway's url and a token");
    }
    __privateSet(this, _forwarder, options.queue && new Forwarder(options, options.queue, __privateGet(this, _report2)));
    void this.flush();
  }
  /** Send a signature. No fault of the network or the gateway makes this reject. */
  async send(ink, sale = {}) {
    if (isEmpty(ink)) {
      const message2 = __privateGet(this, _options).emptyMessage ?? "Please sign in the box.";
      return answer("empty", { message: message2 });
    }
    const submission = __privateMethod(this, _Till_instances, submission_fn).call(this, ink, sale);
    const signatureId = submission.signature_id;
    const reply = await __privateMethod(this, _Till_instances, postWithRetries_fn).call(this, submission);
    const verdict = reply.kind === "judged" ? reply.verdict : void 0;
    const isGuestAskedAgain = !submission.user_id && verdict?.decision === "reacquire";
    const attempt = isGuestAskedAgain ? verdict.attempt : 0;
    __privateSet(this, _guest, { attempt, askedAtMs: Date.now(), sessionId: sale.sessionId });
    if ("error" in reply) return __privateMethod(this, _Till_instances, setAside_fn).call(this, submission, reply);
    void this.flush();
    if (!verdict) return answer("pending", { signatureId });
    const { decision, message, reason } = verdict;
    return answer(decision, { signatureId, message, reason });
  }
  /** Try the queued signatures now. The till also does so by itself. */
  async flush() {
    await __privateGet(this, _forwarder)?.flush();
  }
  /** Stop sending in the background. The queue keeps what it holds. */
  close() {
    __privateGet(this, _forwarder)?.close();
  }
};
_options = new WeakMap();
_timeoutMs = new WeakMap();
_forwarder = new WeakMap();
_last = new WeakMap();
_guest = new WeakMap();
_Till_instances = new WeakSet();
submission_fn = function(ink, { userId, sessionId }) {
  const text = JSON.stringify(ink);
  const digest = hash(JSON.stringify([userId, sessionId]) + text);
  if (digest !== __privateGet(this, _last).digest) {
    const guest = __privateGet(this, _guest);
    const isSameGuest = guest.sessionId === sessionId && Date.now() - guest.askedAtMs < GUEST_PATIENCE_MS;
    __privateSet(this, _last, { digest, id: randomId(), attempt: isSameGuest ? guest.attempt + 1 : 1 });
  }
  return {
    signature_id: __privateGet(this, _last).id,
    // This is a copy, because signature_pad goes on writing to the array that it hands out.
    ink: JSON.parse(text),
    captured_at: (/* @__PURE__ */ new Date()).toISOString(),
    user_id: userId,
    session_id: sessionId,
    device_model: __privateGet(this, _options).deviceModel,
    pointer: Array.isArray(ink) ? void 0 : ink.pointer,
    attempt: userId ? void 0 : __privateGet(this, _last).attempt
  };
};
postWithRetries_fn = async function(submission) {
  const deadline = performance.now() + __privateGet(this, _timeoutMs);
  for (let backoffMs = FIRST_RETRY_MS; ; backoffMs *= 2) {
    const reply = await post(__privateGet(this, _options), submission, deadline - performance.now());
    if (reply.kind !== "unavailable" && reply.kind !== "failed") return reply;
    const waitMs = Math.max(reply.retryAfterMs, backoffMs * (0.5 + Math.random() / 2));
    if (performance.now() + waitMs >= deadline) return reply;
    await new Promise((resolve) => setTimeout(resolve, waitMs));
  }
};
setAside_fn = async function(submission, { kind, error, retryAfterMs }) {
  const { queue } = __privateGet(this, _options);
  let outcome = "unsent";
  if (queue && submission.user_id && kind !== "invalid" && kind !== "forbidden") {
    try {
      await queue.add(submission);
      outcome = "queued";
      __privateGet(this, _forwarder)?.flushLater(retryAfterMs);
    } catch (cause) {
      error += `. It could not be queued: ${String(cause)}`;
    }
  }
  __privateGet(this, _report2).call(this, `Signature ${submission.signature_id} is ${outcome}. ${error}`);
  return answer(outcome, { signatureId: submission.signature_id, error });
};
_report2 = new WeakMap();
function answer(outcome, known) {
  const askAgain = outcome === "reacquire" || outcome === "empty";
  const unknown = { message: null, reason: null, signatureId: null, error: null };
  return { outcome, askAgain, ...unknown, ...known };
}
function randomId() {
  const bytes = crypto.getRandomValues(new Uint8Array(16));
  return Array.from(bytes, (byte) => byte.toString(16).padStart(2, "0")).join("");
}
function hash(text) {
  let value = 2166136261;
  for (let i = 0; i < text.length; i++) value = Math.imul(value ^ text.charCodeAt(i), 16777619);
  return value;
}

// pad/back-end.ts
var TIMEOUT_MS2 = 5e3;
var PasscodeError = class extends Error {
};
async function call(method, path) {
  const response = await fetch(`pad/${path}`, {
    method,
    headers: { Authorization: `Bearer ${location.hash.slice(1)}` },
    signal: AbortSignal.timeout(TIMEOUT_MS2)
  });
  if (response.status === 401) throw new PasscodeError();
  if (response.status !== 200) throw new Error(`HTTP ${response.status}`);
  return response.json();
}
var getSession = () => call("GET", "session");
var getRecord = () => call("GET", "record");
var forgetUser = () => call("POST", "forget");

// pad/pad.ts
var HEARTBEAT_MS = 1e3;
var WORDS = {
  writing: ["Sign in the box", "Use a pen, finger or mouse, then press Done."],
  checking: ["Checking\u2026", ""],
  empty: ["Nothing to check yet", ""],
  accept: ["Accepted", "Thank you. To sign again, just start writing."],
  reacquire: ["Please sign again", ""],
  refer: ["Referred to staff", ""],
  pending: ["No answer yet", "Your signature has arrived. Press Done to ask again."],
  queued: ["Not sent yet", ""],
  unsent: ["Not checked", "There was no answer. Press Done to try again."]
};
var pad = document.querySelector("inkgate-pad");
var till = new Till({
  url: ".",
  token: () => session?.token ?? "",
  timeoutMs: TIMEOUT_MS2,
  deviceModel: "inkgate-pad"
});
var session;
var verdictNumber = 0;
var recordNumber = 0;
var isRecordDue = true;
var isErasing = false;
var signatureIdOnShow = null;
function element(id) {
  return document.getElementById(id);
}
function show(id, text, isProblem = false) {
  if (element(id).textContent !== text) element(id).textContent = text;
  element(id).classList.toggle("problem", isProblem);
}
function showVerdict(state, message = null) {
  element("verdict").dataset.outcome = state;
  show("decision", WORDS[state][0]);
  show("message", message ?? WORDS[state][1]);
  show("score", "");
  signatureIdOnShow = null;
  return ++verdictNumber;
}
function drawTriplet(signatures) {
  [...element("triplet").children].forEach((frame, i) => {
    frame.replaceChildren(...signatures.slice(i, i + 1).map(picture));
  });
}
async function done() {
  const number = showVerdict("checking");
  const answer2 = await till.send(pad.finish(), { userId: session?.user_id });
  if (number === verdictNumber) {
    showVerdict(answer2.outcome, answer2.message);
    signatureIdOnShow = answer2.signatureId;
  }
  if (answer2.outcome !== "empty") await refreshRecord();
}
async function refreshRecord() {
  if (isErasing) return;
  const number = ++recordNumber;
  const record = await getRecord().catch(() => void 0);
  if (number !== recordNumber) return;
  isRecordDue = !record;
  if (!record) {
    show("triplet-note", "Your best three could not be brought up to date.", true);
    return;
  }
  drawTriplet(record.triplet);
  const best = "These are your three best signatures so far.";
  show(
    "triplet-note",
    record.triplet.length ? best : "Your best three signatures will appear here."
  );
  const score = record.scores[signatureIdOnShow ?? ""];
  if (score) show("score", `Score ${score} of 100`);
}
async function forget() {
  if (isErasing || !confirm(`Erase every signature of ${session?.user_id ?? ""}?`)) return;
  isErasing = true;
  isRecordDue = false;
  recordNumber++;
  show("triplet-note", "Erasing\u2026");
  try {
    await forgetUser();
    pad.clear();
    drawTriplet([]);
    show("triplet-note", "Your signatures have been erased.");
  } catch {
    show("triplet-note", "Erasing was not confirmed. Please try again.", true);
  } finally {
    isErasing = false;
  }
}
async function heartbeat() {
  try {
    const earlier = session;
    session = await getSession();
    for (const button of document.querySelectorAll("button")) button.disabled = false;
    if (session.ready) show("connection", `Signing as ${session.user_id}`);
    else show("connection", "Offline: the gate is out of reach", true);
    if (earlier && earlier.user_id !== session.user_id) pad.clear();
    if (session.ready && isRecordDue) await refreshRecord();
  } catch (error) {
    const isLockedOut = error instanceof PasscodeError;
    isRecordDue || (isRecordDue = isLockedOut);
    const offline = "Offline: is inkgate pad running?";
    show("connection", isLockedOut ? "Open the address that inkgate pad printed" : offline, true);
  }
  setTimeout(() => void heartbeat(), HEARTBEAT_MS);
}
pad.addEventListener("input", () => showVerdict("writing"));
element("done").addEventListener("click", () => void done());
element("forget").addEventListener("click", () => void forget());
element("clear").addEventListener("click", () => {
  pad.clear();
  showVerdict("writing");
});
for (const button of [element("done"), element("clear")]) {
  button.addEventListener("pointerup", ({ pointerType, isPrimary }) => {
    if (pointerType === "touch" && !isPrimary) button.click();
  });
}
showVerdict("writing");
void heartbeat();
