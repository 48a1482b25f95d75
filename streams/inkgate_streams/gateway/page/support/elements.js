// Makes the page's elements. Ids and labels come from outside, so they only ever become text nodes.

/** @import { Done, Ink, Signature, Verdict } from "./gateway.js" */
import { sentence, words } from "./words.js";

const SVG = "http://www.w3.org/2000/svg";

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Partial<HTMLElementTagNameMap[Tag]>} properties
 * @param {(Node | string)[]} children
 */
export function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

/** @param {string} time */
function when(time) {
  const text = new Date(time).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
  return element("time", { dateTime: time, title: time }, text);
}

/**
 * An id or a name, shortened in the middle because some differ only at their end.
 * @param {string} id
 */
function short(id, longest = 12) {
  const letters = Array.from(id);
  if (letters.length > longest) letters.splice(longest / 2 - 1, letters.length - longest + 2, "…");
  return element("bdi", { className: "id", title: id }, letters.join(""));
}

/** @param {Ink} ink */
function picture({ x, y, stroke, y_axis }) {
  const down = y_axis === "up" ? y.map((value) => -value) : y;
  const [left, top] = [Math.min(...x), Math.min(...down)];
  const [width, height] = [Math.max(...x) - left, Math.max(...down) - top];
  const scale = 1000 / (Math.max(width, height) || 1);
  const steps = x.map((_, i) => {
    const point = `${(x[i] - left) * scale} ${(down[i] - top) * scale}`;
    return stroke[i] === stroke[i - 1] ? `L${point}` : `M${point}h0`;
  });
  const svg = document.createElementNS(SVG, "svg");
  svg.setAttribute("viewBox", `-10 -10 ${width * scale + 20} ${height * scale + 20}`);
  svg.setAttribute("role", "img");
  svg.setAttribute("aria-label", "Signature");
  svg.appendChild(document.createElementNS(SVG, "path")).setAttribute("d", steps.join(""));
  return svg;
}

/**
 * @param {Signature} signature
 * @param {(Node | string)[]} more
 */
export function figure(signature, ...more) {
  const lines = [
    [when(signature.captured_at)],
    ["At ", short(signature.device_id, 20)],
    [short(signature.signature_id)],
  ];
  const caption = element("figcaption", {}, ...lines.map((line) => element("div", {}, ...line)));
  return element("figure", {}, picture(signature), caption, ...more);
}

/** @param {Verdict} verdict */
export function verdictRow(verdict) {
  // `drifted` is a status too, so one wording serves both.
  const remarks = [...verdict.reasons, ...verdict.notes].map(words);
  if (verdict.attempt > 1) remarks.unshift(`Try ${verdict.attempt}`);
  remarks.push(verdict.admitted ? "Added to the pool" : verdict.held ? "Held" : "Not kept");
  return [
    element("span", { className: verdict.decision }, words(verdict.decision)),
    when(verdict.received_at),
    short(verdict.device_id, 20),
    short(verdict.signature_id),
    verdict.score === null ? "" : `${verdict.score} (needs ${verdict.threshold})`,
    remarks.map(sentence).join(" "),
  ];
}

/** @param {Done} done */
export function commandRow(done) {
  return [
    element(
      "span",
      {},
      words(done.command),
      ...(done.signature_id ? [" ", short(done.signature_id)] : []),
    ),
    when(done.at),
    done.actor ? short(done.actor, 28) : "",
    done.outcome === "refused" ? `Refused. ${done.reason ?? ""}` : words(done.outcome),
    done.comment ?? "",
  ];
}
