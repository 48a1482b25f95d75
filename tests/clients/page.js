// What the tests call in a page that has installed the web client.
import * as client from "./node_modules/inkgate-web/dist/index.js";

Object.assign(window, client);

/** Dispatch events as those of `cases/` are written, with x and y from the pad's corner. */
window.dispatch = (pad, events) => {
  const corner = pad.shadowRoot.firstChild.getBoundingClientRect();
  const make = ({ type, x, y, timeStamp, pointerId = 1, ...fields }) => {
    const place = { clientX: corner.x + x, clientY: corner.y + y };
    const event = new PointerEvent(type, { pointerId, ...place, ...fields });
    return Object.defineProperty(event, "timeStamp", { value: timeStamp });
  };
  for (const { coalescedTimeStamp, arrivalMs, ...fields } of events) {
    const event = make(fields);
    if (coalescedTimeStamp !== undefined) {
      event.getCoalescedEvents = () => [make({ ...fields, timeStamp: coalescedTimeStamp })];
    }
    if (arrivalMs !== undefined) performance.now = () => arrivalMs;
    pad.shadowRoot.firstChild.dispatchEvent(event);
    delete performance.now;
  }
};

/** Open a till with a queue, on a wall clock that is off by `wrongMs`. */
window.openTill = ({ name, wrongMs = 0, ...options }) => {
  const trueNow = Date.now;
  window.wrongMs = wrongMs;
  Date.now = () => trueNow() + window.wrongMs;
  window.queue = new client.Queue({ name });
  window.till = new client.Till({ timeoutMs: 60000, ...options, queue });
};
