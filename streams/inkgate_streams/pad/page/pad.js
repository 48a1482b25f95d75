// Generated from clients/web by 'make clients'. Do not edit.
var __typeError = (msg) => {
  throw TypeError(msg);
};
var __accessCheck = (obj, member, msg) => member.has(obj) || __typeError("Cannot " + msg);
var __privateGet = (obj, member, getter) => (__accessCheck(obj, member, "read from private field"), getter ? getter.call(obj) : member.get(obj));
var __privateAdd = (obj, member, value) => member.has(obj) ? __typeError("Cannot add the same private member more than once") : member instanceof WeakSet ? member.add(obj) : member.set(obj, value);
var __privateSet = (obj, member, value, setter) => (__accessCheck(obj, member, "write to private field"), setter ? setter.call(obj, value) : member.set(obj, value), value);
var __privateMethod = (obj, member, method) => (__accessCheck(obj, member, "access private method"), method);

// src/clock.ts
function stopwatch(earlierMs = 0) {
  const [wallMs, monotonicMs] = [Date.now(), performance.now()];
  return () => earlierMs + Math.max(Date.now() - wallMs, performance.now() - monotonicMs);
}
async function within(timeMs, work, otherwise) {
  let timer;
  const late = new Promise((resolve) => timer = setTimeout(resolve, timeMs, otherwise));
  try {
    return await Promise.race([work, late]);
  } finally {
    clearTimeout(timer);
  }
}

// src/picture.ts
var SVG = "http://www.w3.org/2000/svg";
var MARGIN = 0.03;
function canvas(lineWidthPx) {
  const svg = document.createElementNS(SVG, "svg");
  const attributes = {
    fill: "none",
    stroke: "currentColor",
    "stroke-width": String(lineWidthPx),
    "stroke-linecap": "round",
    "stroke-linejoin": "round"
  };
  for (const [name, value] of Object.entries(attributes)) svg.setAttribute(name, value);
  return svg;
}
function line(steps) {
  const path = document.createElementNS(SVG, "path");
  path.setAttribute("vector-effect", "non-scaling-stroke");
  path.setAttribute("d", steps);
  return path;
}
function step(x, y, isStart) {
  return isStart ? `M${x} ${y}h.01` : `L${x} ${y}`;
}
function show(svg, { left, top, right, bottom }) {
  svg.setAttribute("viewBox", `${left} ${top} ${right - left} ${bottom - top}`);
}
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
  const upright = ink.y_axis === "up" ? { ...ink, y: ink.y.map((y2) => -y2) } : ink;
  const { x, y, stroke } = upright;
  const svg = canvas(1.6);
  svg.append(
    line(x.map((across, i) => step(across, y[i] ?? 0, stroke[i] !== stroke[i - 1])).join(""))
  );
  if (x.length > 0) show(svg, boxAround(upright));
  return svg;
}

// src/drawing.ts
var SAMPLES_IN_A_PATH = 128;
var _drawn, _head, _Drawing_instances, extend_fn;
var Drawing = class {
  constructor() {
    __privateAdd(this, _Drawing_instances);
    this.svg = canvas(2.4);
    __privateAdd(this, _drawn, /* @__PURE__ */ new Map());
    __privateAdd(this, _head);
  }
  /** Catch up with a recorder, and say whether that changed the picture. */
  follow(recorder) {
    const head = recorder.head;
    if (head === __privateGet(this, _head) && head && __privateGet(this, _drawn).has(head)) return __privateMethod(this, _Drawing_instances, extend_fn).call(this, head);
    __privateSet(this, _head, head);
    const strokes = new Set(recorder.strokes());
    let hasChanged = false;
    for (const [contact, { paths }] of __privateGet(this, _drawn)) {
      if (strokes.has(contact)) continue;
      for (const path of paths) path.remove();
      hasChanged = __privateGet(this, _drawn).delete(contact);
    }
    for (const stroke of strokes) hasChanged = __privateMethod(this, _Drawing_instances, extend_fn).call(this, stroke) || hasChanged;
    return hasChanged;
  }
};
_drawn = new WeakMap();
_head = new WeakMap();
_Drawing_instances = new WeakSet();
extend_fn = function(stroke) {
  var _a;
  const drawn2 = __privateGet(this, _drawn).get(stroke) ?? { paths: [], samples: 0 };
  if (drawn2.samples === stroke.samples.length) return false;
  const firstOpen = Math.floor(drawn2.samples / SAMPLES_IN_A_PATH);
  for (let n = firstOpen; n * SAMPLES_IN_A_PATH < stroke.samples.length; n++) {
    const start = Math.max(n * SAMPLES_IN_A_PATH - 1, 0);
    const samples = stroke.samples.slice(start, (n + 1) * SAMPLES_IN_A_PATH);
    const path = (_a = drawn2.paths)[n] ?? (_a[n] = this.svg.appendChild(line("")));
    path.setAttribute("d", samples.map(({ x, y }, i) => step(x, y, i === 0)).join(""));
  }
  drawn2.samples = stroke.samples.length;
  __privateGet(this, _drawn).set(stroke, drawn2);
  return true;
};

// src/ink.ts
var origins = /* @__PURE__ */ new WeakMap();
function pointsOf(data) {
  return data.flatMap((stroke) => "points" in stroke ? stroke.points : stroke);
}
function isEmpty(ink) {
  return (Array.isArray(ink) ? pointsOf(ink) : ink.x).length === 0;
}

// src/recorder.ts
var STEP_PX = 10;
var LONGEST_DOT_MS = 500;
var _down, _ended, _Recorder_instances, begin_fn;
var Recorder = class {
  constructor() {
    __privateAdd(this, _Recorder_instances);
    __privateAdd(this, _down, /* @__PURE__ */ new Map());
    /** The best series of contacts that have lifted. */
    __privateAdd(this, _ended);
  }
  down(id, pointer, sample) {
    this.up(id, sample.t);
    __privateMethod(this, _Recorder_instances, begin_fn).call(this, id, pointer, sample, pointer === "finger" ? sample.t + LONGEST_DOT_MS : Infinity);
  }
  /** Whether no pointer is down. */
  get isIdle() {
    return __privateGet(this, _down).size === 0;
  }
  isDown(id) {
    return __privateGet(this, _down).has(id);
  }
  move(id, sample) {
    const contact = __privateGet(this, _down).get(id);
    if (!contact) return;
    contact.samples.push(sample);
    const stepPx = distance(sample, contact.lastStep);
    if (stepPx >= STEP_PX) {
      contact.travelPx += stepPx;
      contact.lastStep = sample;
    }
  }
  /** Follow a pointer under which the pad has moved. The way to its new place is no writing. */
  displace(id, sample) {
    const contact = __privateGet(this, _down).get(id);
    if (!contact) return;
    const latest = contact.samples[contact.samples.length - 1] ?? sample;
    if (contact.travelPx > 0 && distance(sample, latest) < STEP_PX) {
      this.move(id, sample);
    } else {
      this.cancel(id, sample.t);
      __privateMethod(this, _Recorder_instances, begin_fn).call(this, id, contact.pointer, sample, -Infinity);
    }
  }
  up(id, timeMs) {
    const contact = __privateGet(this, _down).get(id);
    __privateGet(this, _down).delete(id);
    if (contact && isWriting(contact, timeMs)) __privateSet(this, _ended, better(__privateGet(this, _ended), contact));
  }
  /** End every contact of one kind of pointer. */
  upAll(pointer, timeMs) {
    for (const [id, contact] of __privateGet(this, _down)) if (contact.pointer === pointer) this.up(id, timeMs);
  }
  /** End a contact that the system took away, as it does a palm's. What was written stays. */
  cancel(id, timeMs) {
    if (__privateGet(this, _down).get(id)?.travelPx === 0) __privateGet(this, _down).delete(id);
    else this.up(id, timeMs);
  }
  /** The last stroke of the writing so far. */
  get head() {
    const writing = [...__privateGet(this, _down).values()].filter((contact) => isWriting(contact, Infinity));
    return writing.reduce(better, __privateGet(this, _ended));
  }
  /** How far the writing has travelled. */
  get travelPx() {
    return worth(this.head).allPx;
  }
  /** The writing so far. Beside a pen a touch must move, or it is taken for a knuckle. */
  strokes() {
    const head = this.head;
    const hasPen = worth(head).penPx > 0;
    const strokes = [];
    for (let at = head; at; at = at.before) {
      if (!hasPen || at.pointer === "pen" || at.travelPx > 0) strokes.push(at);
    }
    return strokes.reverse();
  }
  /** The writing so far, timed from its first sample. It has pressure if a pen wrote all of it. */
  ink() {
    const strokes = this.strokes();
    const pens = strokes.filter((stroke) => stroke.pointer === "pen");
    const pointer = (pens[0] ?? strokes[0])?.pointer;
    const samples = strokes.flatMap((stroke) => stroke.samples);
    const column = (value) => samples.map((sample) => Math.round(value(sample) * 1e3) / 1e3);
    const isAllPen = pointer === "pen" && pens.length === strokes.length;
    let latestMs = 0;
    return {
      t: column(({ t }) => latestMs = Math.max(latestMs, t - (samples[0]?.t ?? 0))),
      x: column((sample) => sample.x),
      y: column((sample) => sample.y),
      stroke: strokes.flatMap((stroke, number) => stroke.samples.map(() => number)),
      ...isAllPen && { pressure: column((sample) => sample.pressure) },
      ...pointer && { pointer }
    };
  }
};
_down = new WeakMap();
_ended = new WeakMap();
_Recorder_instances = new WeakSet();
begin_fn = function(id, pointer, sample, dotUntilMs) {
  const before = __privateGet(this, _ended);
  const start = { samples: [sample], travelPx: 0, lastStep: sample };
  __privateGet(this, _down).set(id, { pointer, dotUntilMs, before, earlier: worth(before), ...start });
};
function isWriting({ travelPx, dotUntilMs }, endMs) {
  return travelPx > 0 || endMs <= dotUntilMs;
}
function worth(series) {
  if (!series) return { penPx: 0, allPx: 0 };
  const { earlier, pointer, travelPx } = series;
  const ownPx = travelPx + 1;
  return { penPx: earlier.penPx + (pointer === "pen" ? ownPx : 0), allPx: earlier.allPx + ownPx };
}
function better(best, other) {
  const [a, b] = [worth(best), worth(other)];
  return (b.penPx - a.penPx || b.allPx - a.allPx) > 0 ? other : best;
}
function distance(a, b) {
  return Math.hypot(a.x - b.x, a.y - b.y);
}

// src/timing.ts
var LONGEST_FRAME_MS = 50;
var TELLING_EVENTS = 8;
var BUNCHED_MS = 2;
var _tracks, _newest, _isLost;
var Timing = class {
  constructor() {
    __privateAdd(this, _tracks, /* @__PURE__ */ new Map());
    __privateAdd(this, _newest, { stampMs: -Infinity, arrivalMs: 0 });
    __privateAdd(this, _isLost, false);
  }
  /**
   * The time of each sample of an event. With two touches, WebKit may give one the other's time,
   * so an event whose stamp has not advanced is timed by its arrival.
   */
  times(event, samples) {
    const { type, pointerId, timeStamp: stampMs } = event;
    const arrivalMs = performance.now();
    const before = type === "pointerdown" ? void 0 : __privateGet(this, _tracks).get(pointerId);
    const isStale = stampMs <= (before ?? __privateGet(this, _newest)).stampMs;
    if (stampMs > __privateGet(this, _newest).stampMs) __privateSet(this, _newest, { stampMs, arrivalMs });
    const timeMs = isStale ? __privateGet(this, _newest).stampMs + arrivalMs - __privateGet(this, _newest).arrivalMs : stampMs;
    const isTimeless = isStale && before && arrivalMs - before.arrivalMs < BUNCHED_MS;
    const events = (before?.events ?? 0) + 1;
    const timeless = (before?.timeless ?? 0) + (isTimeless ? 1 : 0);
    __privateGet(this, _tracks).set(pointerId, { stampMs, timeMs, arrivalMs, events, timeless });
    if (timeless >= TELLING_EVENTS && timeless > events / 2) __privateSet(this, _isLost, true);
    const stamps = samples.map((sample) => sample.timeStamp);
    if (!isStale && stamps.every((stamp) => stamp >= (before?.stampMs ?? 0))) return stamps;
    const spanMs = Math.max(0, Math.min(timeMs - (before?.timeMs ?? timeMs), LONGEST_FRAME_MS));
    return samples.map((_, i) => timeMs - spanMs * (1 - (i + 1) / samples.length));
  }
  /** Leave out times that could not be mended. The gate then judges the ink by its form. */
  vetted(ink) {
    if (__privateGet(this, _isLost)) delete ink.t;
    return ink;
  }
};
_tracks = new WeakMap();
_newest = new WeakMap();
_isLost = new WeakMap();

// src/element.ts
var TAG = "inkgate-pad";
var MARK_PX = 1e3;
var STYLE = `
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
var POINTERS = { pen: "pen", touch: "finger" };
var LEAST_WRITING_PX = 40;
var STRAY_GAP_MS = 1e3;
var hasDom = typeof HTMLElement !== "undefined";
var Base = hasDom ? HTMLElement : Object;
var Sheet = class {
  constructor() {
    this.recorder = new Recorder();
    this.timing = new Timing();
    /** Where the pad was at each pointer's last event. */
    this.placements = /* @__PURE__ */ new Map();
    /** The pad's area when the signature began. Its CSS pixels stay the ink's units. */
    this.frame = { left: 0, top: 0, right: 0, bottom: 0 };
    /** What the pad shows: the frame, and any ink beyond it once the pad has changed size. */
    this.view = this.frame;
    this.lastEventMs = -Infinity;
    this.age = stopwatch();
  }
};
var _drawing, _marks, _resizes, _sheet, _shown, _ink, _visit, _InkgatePad_instances, down_fn, record_fn, locate_fn, update_fn, announce_fn, startFrame_fn, showAllInk_fn;
var InkgatePad = class extends Base {
  constructor() {
    super();
    __privateAdd(this, _InkgatePad_instances);
    __privateAdd(this, _drawing, new Drawing());
    __privateAdd(this, _marks, [0, 1, 2].map(() => document.createElement("i")));
    __privateAdd(this, _resizes, new ResizeObserver(() => {
      __privateMethod(this, _InkgatePad_instances, showAllInk_fn).call(this);
    }));
    /** The sheet that takes events. */
    __privateAdd(this, _sheet, new Sheet());
    /** After `finish` this is the sheet before, until there is new writing. */
    __privateAdd(this, _shown, __privateGet(this, _sheet));
    __privateAdd(this, _ink);
    __privateAdd(this, _visit, /* @__PURE__ */ Symbol());
    const root = this.attachShadow({ mode: "open" });
    const sheet = new CSSStyleSheet();
    sheet.replaceSync(STYLE);
    root.adoptedStyleSheets = [sheet];
    const surface = root.appendChild(__privateGet(this, _drawing).svg);
    root.appendChild(document.createElement("div")).append(...__privateGet(this, _marks));
    surface.addEventListener("pointerdown", (event) => {
      __privateMethod(this, _InkgatePad_instances, down_fn).call(this, event);
    });
    for (const type of ["pointermove", "pointerup", "pointercancel"]) {
      surface.addEventListener(type, (event) => {
        if (__privateGet(this, _sheet).recorder.isDown(event.pointerId)) __privateMethod(this, _InkgatePad_instances, record_fn).call(this, event);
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
    if (!__privateGet(this, _ink)) {
      const { recorder, timing, age } = __privateGet(this, _shown);
      __privateSet(this, _ink, timing.vetted(recorder.ink()));
      origins.set(__privateGet(this, _ink), { age, visit: __privateGet(this, _visit) });
    }
    return __privateGet(this, _ink);
  }
  get isEmpty() {
    return !__privateGet(this, _shown).recorder.head;
  }
  /** End the signature, and return it. It stays on show until the next one begins. */
  finish() {
    __privateSet(this, _sheet, new Sheet());
    return this.ink;
  }
  /** Wipe the pad for the next customer. */
  clear() {
    __privateSet(this, _shown, __privateSet(this, _sheet, new Sheet()));
    __privateSet(this, _visit, /* @__PURE__ */ Symbol());
    __privateGet(this, _drawing).follow(__privateGet(this, _shown).recorder);
    __privateMethod(this, _InkgatePad_instances, announce_fn).call(this);
  }
};
_drawing = new WeakMap();
_marks = new WeakMap();
_resizes = new WeakMap();
_sheet = new WeakMap();
_shown = new WeakMap();
_ink = new WeakMap();
_visit = new WeakMap();
_InkgatePad_instances = new WeakSet();
down_fn = function(event) {
  if (event.button !== 0) return;
  const { recorder, lastEventMs } = __privateGet(this, _sheet);
  const isAfterStray = __privateGet(this, _sheet) !== __privateGet(this, _shown) && event.timeStamp - lastEventMs > STRAY_GAP_MS;
  if (recorder.isIdle && (isAfterStray || !recorder.head)) __privateSet(this, _sheet, new Sheet());
  if (!__privateGet(this, _sheet).recorder.head) __privateMethod(this, _InkgatePad_instances, startFrame_fn).call(this);
  __privateMethod(this, _InkgatePad_instances, record_fn).call(this, event);
  if (event.isTrusted) __privateGet(this, _drawing).svg.setPointerCapture(event.pointerId);
};
record_fn = function(event) {
  const { type, pointerId: id } = event;
  const { recorder, timing, placements } = __privateGet(this, _sheet);
  const events = type === "pointermove" ? sinceLastFrame(event) : [event];
  const times = timing.times(event, events);
  const { toInk, placement } = __privateMethod(this, _InkgatePad_instances, locate_fn).call(this);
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
      if (event.isPrimary) recorder.upAll(pointer, t);
      recorder.down(id, pointer, sample);
    }
  });
  __privateGet(this, _sheet).lastEventMs = event.timeStamp;
  __privateMethod(this, _InkgatePad_instances, update_fn).call(this);
};
/**
 * Find the way from the screen to the ink's units, however the pad is transformed. WebKit's
 * `getScreenCTM` leaves out CSS transforms, so the places of three marks are measured.
 */
locate_fn = function() {
  const [corner, across, down] = __privateGet(this, _marks).map((mark) => mark.getBoundingClientRect());
  const axis = ({ x, y }) => [(x - corner.x) / MARK_PX, (y - corner.y) / MARK_PX];
  const { left, top, right, bottom } = __privateGet(this, _sheet).view;
  const { clientWidth: width, clientHeight: height } = this;
  const toScreen = new DOMMatrix([...axis(across), ...axis(down), corner.x, corner.y]).translate(width / 2, height / 2).scale(Math.min(width / (right - left), height / (bottom - top)) || 1).translate(-(left + right) / 2, -(top + bottom) / 2);
  const angle = screen.orientation?.angle;
  const placement = [...toScreen.toFloat64Array(), innerWidth, angle].join();
  return { toInk: toScreen.inverse(), placement };
};
update_fn = function() {
  const sheet = __privateGet(this, _sheet);
  if (sheet !== __privateGet(this, _shown)) {
    if (!sheet.recorder.head) return;
    if (!this.isEmpty && sheet.recorder.travelPx < LEAST_WRITING_PX) return;
    __privateSet(this, _shown, sheet);
    show(__privateGet(this, _drawing).svg, sheet.view);
  }
  if (!__privateGet(this, _drawing).follow(sheet.recorder)) return;
  sheet.age = stopwatch();
  __privateMethod(this, _InkgatePad_instances, announce_fn).call(this);
};
announce_fn = function() {
  __privateSet(this, _ink, void 0);
  this.dispatchEvent(new Event("input", { bubbles: true, composed: true }));
};
startFrame_fn = function() {
  const sheet = __privateGet(this, _sheet);
  sheet.view = sheet.frame = {
    left: 0,
    top: 0,
    right: this.clientWidth,
    bottom: this.clientHeight
  };
  if (sheet === __privateGet(this, _shown)) show(__privateGet(this, _drawing).svg, sheet.view);
};
/** Scale the ink to the pad's new size, so that none is cut off when the screen is turned. */
showAllInk_fn = function() {
  if (!__privateGet(this, _sheet).recorder.head) __privateMethod(this, _InkgatePad_instances, startFrame_fn).call(this);
  if (this.isEmpty) return;
  const [ink, { frame }] = [boxAround(this.ink), __privateGet(this, _shown)];
  __privateGet(this, _shown).view = {
    left: Math.min(ink.left, frame.left),
    top: Math.min(ink.top, frame.top),
    right: Math.max(ink.right, frame.right),
    bottom: Math.max(ink.bottom, frame.bottom)
  };
  show(__privateGet(this, _drawing).svg, __privateGet(this, _shown).view);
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
var MAX_AGE_MS = 100 * 365 * 864e5;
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
async function post(gateway, signature, timeoutMs) {
  const request = new AbortController();
  const late = unavailable("The gateway did not answer in time");
  try {
    return await within(timeoutMs, exchange(gateway, signature, request.signal), late);
  } catch (error) {
    return unavailable(`The gateway could not be reached: ${String(error)}`);
  } finally {
    request.abort();
  }
}
async function exchange(gateway, { submission, age }, signal) {
  const { url, token, language } = gateway;
  const bearer = typeof token === "string" ? token : await token(submission.user_id);
  const response = await fetch(`${url.replace(/\/+$/, "")}/v1/signatures`, {
    method: "POST",
    headers: {
      Authorization: `Bearer ${bearer}`,
      "Content-Type": "application/json",
      ...language && { "Accept-Language": language }
    },
    body: JSON.stringify({ ...submission, age_ms: Math.min(Math.ceil(age()), MAX_AGE_MS) }),
    // Ink goes only where the till sent it.
    redirect: "error",
    signal
  });
  return read(response, submission.signature_id);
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
    /** The ids of signatures whose customers still wait. The till sends those itself. */
    this.live = /* @__PURE__ */ new Set();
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
    if (this.live.has(id)) continue;
    const signature = await __privateGet(this, _queue).get(id);
    if (!signature || this.live.has(id)) continue;
    signature.submission.queued = true;
    const reply = await post(__privateGet(this, _gateway), signature, TIMEOUT_MS);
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

// src/submissions.ts
var GUEST_PATIENCE_MS = 6e4;
var _deviceModel, _last;
var Submissions = class {
  constructor(deviceModel) {
    __privateAdd(this, _deviceModel);
    __privateAdd(this, _last);
    __privateSet(this, _deviceModel, deviceModel);
  }
  /** Make the request, or nothing if the ink is, or begins with, that of the sale before. */
  make(ink, { userId: userId2, sessionId }) {
    const text = JSON.stringify(ink);
    const [sale, digest, places] = [JSON.stringify([userId2, sessionId]), hash(text), placesOf(ink)];
    let last = __privateGet(this, _last);
    if (last && last.sale !== sale) {
      if (hash(places.slice(0, last.samples).join()) === last.placesDigest) return void 0;
      last = void 0;
    }
    if (last?.digest !== digest) {
      const origin = origins.get(ink);
      const guest = sessionId ?? origin?.visit;
      const isRetry = last?.guest === guest && (last?.sinceRequest?.() ?? Infinity) < GUEST_PATIENCE_MS;
      last = __privateSet(this, _last, {
        id: randomId(),
        sale,
        guest,
        digest,
        samples: places.length,
        placesDigest: hash(places.join()),
        attempt: last && isRetry ? last.attempt + 1 : 1,
        age: origin?.age ?? stopwatch(ageAtDoneMs(ink))
      });
    }
    const submission = {
      signature_id: last.id,
      // This is a copy, because signature_pad goes on writing to the array that it hands out.
      ink: JSON.parse(text),
      captured_at: new Date(Date.now() - last.age()).toISOString(),
      user_id: userId2,
      session_id: sessionId,
      device_model: __privateGet(this, _deviceModel),
      pointer: Array.isArray(ink) ? void 0 : ink.pointer,
      // The gate counts a known customer's attempts, but keeps nothing about a guest.
      attempt: userId2 ? void 0 : last.attempt
    };
    return { submission, age: last.age };
  }
  answered(signatureId, verdict) {
    if (__privateGet(this, _last)?.id !== signatureId) return;
    __privateGet(this, _last).sinceRequest = verdict?.decision === "reacquire" ? stopwatch() : void 0;
  }
};
_deviceModel = new WeakMap();
_last = new WeakMap();
function placesOf(ink) {
  if (Array.isArray(ink)) return pointsOf(ink).map(({ x, y }) => [x, y]);
  return ink.x.map((x, i) => [x, ink.y[i]]);
}
function ageAtDoneMs(ink) {
  const ageMs = Date.now() - ((Array.isArray(ink) ? pointsOf(ink).pop()?.time : void 0) ?? NaN);
  return ageMs > 0 && ageMs < 864e5 ? ageMs : 0;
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

// src/till.ts
var FIRST_RETRY_MS = 100;
var LEAST_STORING_MS = 1e3;
var _options, _timeoutMs, _forwarder, _submissions, _Till_instances, deliver_fn, postWithRetries_fn, setAside_fn, unqueue_fn, _report2;
var Till = class {
  constructor(options) {
    __privateAdd(this, _Till_instances);
    __privateAdd(this, _options);
    __privateAdd(this, _timeoutMs);
    __privateAdd(this, _forwarder);
    __privateAdd(this, _submissions);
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
    __privateSet(this, _submissions, new Submissions(options.deviceModel));
    __privateSet(this, _forwarder, options.queue && new Forwarder(options, options.queue, __privateGet(this, _report2)));
    void this.flush();
  }
  /** Send a signature. No fault of the network, the gateway or the queue makes this reject. */
  async send(ink, sale = {}) {
    if (isEmpty(ink)) {
      const message2 = __privateGet(this, _options).emptyMessage ?? "Please sign in the box.";
      return answer("empty", { message: message2 });
    }
    const signature = __privateGet(this, _submissions).make(ink, sale);
    if (!signature) {
      const error = "This ink was written for another sale. Clear the pad, and sign again";
      __privateGet(this, _report2).call(this, error);
      return answer("unsent", { error });
    }
    const id = signature.submission.signature_id;
    __privateGet(this, _forwarder)?.live.add(id);
    try {
      return await __privateMethod(this, _Till_instances, deliver_fn).call(this, signature);
    } finally {
      __privateGet(this, _forwarder)?.live.delete(id);
    }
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
_submissions = new WeakMap();
_Till_instances = new WeakSet();
deliver_fn = async function(signature) {
  const startMs = performance.now();
  const { signature_id: signatureId, user_id: userId2 } = signature.submission;
  const queue = userId2 ? __privateGet(this, _options).queue : void 0;
  const storing = queue?.add(signature).catch(String);
  const reply = await __privateMethod(this, _Till_instances, postWithRetries_fn).call(this, signature, startMs + __privateGet(this, _timeoutMs));
  const verdict = reply.kind === "judged" ? reply.verdict : void 0;
  __privateGet(this, _submissions).answered(signatureId, verdict);
  if ("error" in reply) {
    const leftMs = startMs + Math.max(__privateGet(this, _timeoutMs), LEAST_STORING_MS) - performance.now();
    return __privateMethod(this, _Till_instances, setAside_fn).call(this, signatureId, reply, storing, leftMs);
  }
  if (queue) __privateMethod(this, _Till_instances, unqueue_fn).call(this, signatureId);
  void this.flush();
  if (!verdict) return answer("pending", { signatureId });
  const { decision, message: message2, reason } = verdict;
  return answer(decision, { signatureId, message: message2, reason });
};
postWithRetries_fn = async function(signature, deadline) {
  for (let backoffMs = FIRST_RETRY_MS; ; backoffMs *= 2) {
    const reply = await post(__privateGet(this, _options), signature, deadline - performance.now());
    if (reply.kind !== "unavailable" && reply.kind !== "failed") return reply;
    const waitMs = Math.max(reply.retryAfterMs, backoffMs * (0.5 + Math.random() / 2));
    if (performance.now() + waitMs >= deadline) return reply;
    await new Promise((resolve) => setTimeout(resolve, waitMs));
  }
};
setAside_fn = async function(signatureId, { kind, error, retryAfterMs }, storing, leftMs) {
  let outcome = "unsent";
  if (storing) {
    const stored = await within(leftMs, storing, "the browser's storage is busy");
    if (kind === "invalid" || kind === "forbidden") {
      if (stored !== false) __privateMethod(this, _Till_instances, unqueue_fn).call(this, signatureId);
    } else {
      if (typeof stored === "string") error += `. It could not be queued: ${stored}`;
      else outcome = "queued";
      __privateGet(this, _forwarder)?.flushLater(retryAfterMs);
    }
  }
  __privateGet(this, _report2).call(this, `Signature ${signatureId} is ${outcome}. ${error}`);
  return answer(outcome, { signatureId, error });
};
/** Nobody need wait for this: the store keeps the order, and the gate judges a repeat once. */
unqueue_fn = function(signatureId) {
  __privateGet(this, _options).queue?.delete(signatureId).catch((error) => {
    __privateGet(this, _report2).call(this, `The queue could not be used: ${String(error)}`);
  });
};
_report2 = new WeakMap();
function answer(outcome, known) {
  const askAgain = outcome === "reacquire" || outcome === "empty";
  const unknown = { message: null, reason: null, signatureId: null, error: null };
  return { outcome, askAgain, ...unknown, ...known };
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
var wipeUser = (how) => call("POST", how);

// pad/view.ts
var WORDS = {
  writing: ["Sign in the box", "Use a pen, finger or mouse, then press Done."],
  checking: ["Checking\u2026", ""],
  empty: ["Nothing to check yet", ""],
  accept: ["Accepted", "Thank you. To sign again, just start writing."],
  reacquire: ["Please sign again", ""],
  refer: ["Referred to staff", ""],
  pending: ["No answer yet", "Your signature has arrived. Press Done to ask again."],
  queued: ["Not sent yet", ""],
  unsent: ["Not checked", "There was no answer. Press Done to try again."],
  locked: ["This address does not work", "Each start of inkgate pad prints a new one."]
};
var OUT_OF_REACH = "There was no answer. Your signature stays here for now.";
var REFUSED = "It could not be taken as it is. Please sign again.";
var PROBLEMS = {
  "no gate": "Offline: the gate is out of reach",
  offline: "Offline: is inkgate pad running?",
  locked: "Open the address that inkgate pad printed"
};
var NEWS = {
  outdated: ["Your best three could not be brought up to date.", true],
  erasing: ["Erasing\u2026", false],
  forget: ["Your signatures have been erased.", false],
  reset: ["Your next signatures will make a new best three.", false],
  unconfirmed: ["Erasing was not confirmed. Please try again.", true]
};
var drawn = "[]";
function element(id) {
  return document.getElementById(id);
}
function render(state2) {
  const { link, session, answer: answer2, record, news } = state2;
  const problem = PROBLEMS[link];
  show2(
    "connection",
    problem ?? (session ? `Signing as ${session.user_id}` : "Connecting\u2026"),
    !!problem
  );
  const known = answer2 === "checking" ? void 0 : answer2;
  const past = record?.verdicts.find((verdict) => verdict.signature_id === known?.signatureId);
  const told = answer2 === "checking" ? answer2 : past?.decision ?? answer2?.outcome ?? "writing";
  const stage = link === "locked" ? link : told;
  const remark = past && record && whyLeftOut(past, record.has_name);
  element("verdict").dataset.outcome = stage;
  show2("decision", WORDS[stage][0]);
  show2("message", remark ?? message(stage, state2, known));
  show2("score", past?.score ? `Score ${past.score} of 100` : "");
  const triplet = record?.triplet;
  const caption = triplet?.length ? "These are your three best signatures so far." : "Your best three signatures will appear here.";
  const [note, isProblem] = news ? NEWS[news] : [record ? caption : "", false];
  show2("triplet-note", note, isProblem);
  drawTriplet(triplet ?? []);
  element("afresh").hidden = !(remark ?? (past?.held && record?.has_name));
  for (const id of ["done", "forget"]) element(id).disabled = !session;
}
function message(stage, { link }, answer2) {
  if (stage === "unsent" && /^HTTP 4(00|09|13)/.test(answer2?.error ?? "")) return REFUSED;
  if (stage === "unsent" && link !== "ready") return OUT_OF_REACH;
  return (stage === answer2?.outcome ? answer2.message : null) ?? WORDS[stage][1];
}
function whyLeftOut(verdict, hasName) {
  const { decision, admitted, held, reasons, notes } = verdict;
  if (admitted) return void 0;
  if (hasName && (notes.includes("simple") || reasons.includes("too_simple"))) {
    return "A mark is not taken for your name. Sign in full, or start afresh.";
  }
  if (decision !== "accept") return void 0;
  if (!held) return "It was not kept, so your best three stay.";
  if (notes.includes("untimed")) return "It has no timing, so it is held and your best three stay.";
  return "It is unlike your earlier ones, so it is held and your best three stay.";
}
function show2(id, text, isProblem = false) {
  if (element(id).textContent !== text) element(id).textContent = text;
  element(id).classList.toggle("problem", isProblem);
}
function drawTriplet(signatures) {
  const text = JSON.stringify(signatures);
  if (text === drawn) return;
  drawn = text;
  [...element("triplet").children].forEach((frame, i) => {
    frame.replaceChildren(...signatures.slice(i, i + 1).map(picture));
  });
}

// pad/pad.ts
var HEARTBEAT_MS = 1e3;
var QUESTIONS = {
  forget: "Erase every signature of",
  reset: "Drop the signatures so far, and start afresh as"
};
var state = { link: "connecting" };
var pad = document.querySelector("inkgate-pad");
var till = new Till({
  url: ".",
  token: () => state.session?.token ?? "",
  timeoutMs: TIMEOUT_MS2,
  deviceModel: "inkgate-pad"
});
var verdictNumber = 0;
var recordNumber = 0;
var revision;
var userId;
var wipedAt;
function update(change) {
  render(Object.assign(state, change));
}
async function done() {
  const number = ++verdictNumber;
  update({ answer: "checking" });
  const answer2 = await till.send(pad.finish(), { userId: state.session?.user_id });
  if (number === verdictNumber) update({ answer: answer2 });
  if (answer2.outcome === "empty") return;
  if (state.news !== "erasing") state.news = void 0;
  await refreshRecord();
}
async function refreshRecord() {
  if (state.news === "erasing" || !state.session) return;
  const [number, asked] = [++recordNumber, state.session.revision];
  const record = await getRecord().catch(() => void 0);
  if (number !== recordNumber) return;
  revision = record && asked;
  update({ record: record ?? state.record, news: newsBeside(record) });
}
function newsBeside(record) {
  const { news } = state;
  if (!record) return news ?? "outdated";
  const isBlank = record.verdicts.length + record.triplet.length === 0;
  if (news === "unconfirmed") return isBlank ? "forget" : news;
  return news === "outdated" || record.triplet.length > 0 ? void 0 : news;
}
async function wipe(how) {
  if (state.news === "erasing" || !confirm(`${QUESTIONS[how]} ${state.session?.user_id ?? ""}?`))
    return;
  recordNumber++;
  update({ news: "erasing" });
  try {
    heed(await wipeUser(how));
    update({ news: how });
  } catch {
    update({ news: "unconfirmed" });
  }
}
function heed({ wiped_at }) {
  if (wiped_at > (wipedAt ?? (wipedAt = wiped_at))) {
    wipedAt = wiped_at;
    dropRecord();
    pad.clear();
  }
}
function dropRecord() {
  recordNumber++;
  state.record = revision = void 0;
}
async function heartbeat() {
  try {
    const session = await getSession();
    if (session.user_id !== (userId ?? (userId = session.user_id))) pad.clear();
    userId = session.user_id;
    heed(session);
    update({ session, link: session.ready ? "ready" : "no gate" });
    if (session.ready && session.revision !== revision) await refreshRecord();
  } catch (error) {
    if (error instanceof PasscodeError) {
      dropRecord();
      verdictNumber++;
      wipedAt = void 0;
      update({ link: "locked", session: void 0, answer: void 0, news: void 0 });
    } else update({ link: "offline" });
  }
  setTimeout(() => void heartbeat(), HEARTBEAT_MS);
}
pad.addEventListener("input", () => {
  verdictNumber++;
  if (state.answer) update({ answer: void 0 });
});
var actions = {
  done,
  clear: () => {
    pad.clear();
  },
  forget: () => wipe("forget"),
  afresh: () => wipe("reset")
};
for (const [id, act] of Object.entries(actions)) {
  const button = element(id);
  button.addEventListener("click", () => void act());
  button.addEventListener("pointerup", ({ pointerType, isPrimary, clientX, clientY }) => {
    const isTap = pointerType === "touch" && document.elementFromPoint(clientX, clientY) === button;
    if (isTap && !isPrimary) button.click();
  });
}
render(state);
void heartbeat();
