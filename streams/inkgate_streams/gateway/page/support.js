// The support page. Ids and labels come from outside, so they only ever become text nodes.

/**
 * The parts of the gateway's answers that the page reads. schemas/openapi.json has them in full.
 *
 * @typedef {"confirm" | "revoke" | "reset" | "erase"} Action
 * @typedef {{ command: Action | "show", signature_id?: string }} Command
 * @typedef {{ x: number[], y: number[], stroke: number[], y_axis: string }} Ink
 * @typedef {Ink & { signature_id: string, device_id: string, captured_at: string }} Signature
 * @typedef {{ received_at: string, device_id: string, signature_id: string, attempt: number,
 *   decision: string, score: number | null, threshold: number, reasons: string[], notes: string[],
 *   admitted: boolean, held: boolean }} Verdict
 * @typedef {{ user_id: string, explanation: string[], triplet: { signatures: Signature[] } | null,
 *   held: Signature[], pool: Signature[], verdicts: Verdict[] }} User
 * @typedef {{ outcome: string, reason?: string | null, user?: User | null,
 *   ink_gone_by?: string | null, gone_by?: string | null }} Result
 */

const SVG = "http://www.w3.org/2000/svg";
const QUESTIONS = {
  confirm: "Confirm this signature? Do so only if other evidence shows that it is the customer's.",
  revoke: "Revoke this signature? It will never be a reference again.",
  reset: "Drop all of this customer's references, and enrol them afresh from their next signatures?",
  erase: "Erase all that is kept about this customer? This cannot be undone.",
};
/** @type {Record<string, string>} */
const OUTCOMES = { applied: "Done.", unchanged: "Nothing had to change." };

/** @param {string} id */
const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));
/** @param {string} id */
const typedInto = (id) => /** @type {HTMLInputElement} */ (byId(id)).value;
/** @param {string} time */
const when = (time) => new Date(time).toLocaleString([], { dateStyle: "medium", timeStyle: "long" });

/** @type {User | null} */
let shown = null;
let lookups = 0;

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {(Node | string)[]} children
 */
function element(tag, ...children) {
  const made = document.createElement(tag);
  made.append(...children);
  return made;
}

/** @param {string} text */
function tell(text, failed = false) {
  byId("status").textContent = text;
  byId("status").classList.toggle("failed", failed);
}

/**
 * Send a command, and return its result or throw an error that can be shown.
 * @param {Command & { user_id: string }} command
 * @returns {Promise<Result>}
 */
async function send(command) {
  const response = await fetch("v1/commands", {
    method: "POST",
    headers: {
      Authorization: `Bearer ${typedInto("token").trim()}`,
      "Content-Type": "application/json",
    },
    body: JSON.stringify(command),
    signal: AbortSignal.timeout(20_000),
  }).catch(() => {
    throw new Error("The gateway did not answer, so nothing is confirmed.");
  });
  if (response.status === 202) {
    throw new Error("The command is stored, but the gate has not carried it out yet.");
  }
  const body = await response.json().catch(() => ({ message: `Error ${response.status}` }));
  if (!response.ok) throw new Error(body.message);
  return body;
}

/** @param {Result} result */
function describe(result) {
  const receipt =
    result.gone_by &&
    result.ink_gone_by &&
    `The last copy of the ink will be gone by ${when(result.ink_gone_by)},` +
      ` and the last record with the id by ${when(result.gone_by)}.`;
  return [result.reason ?? OUTCOMES[result.outcome], receipt].filter(Boolean).join(" ");
}

/** @param {Result} result */
const failed = (result) => !(result.outcome in OUTCOMES);

/**
 * Show a customer, after a command if there is one. Only the newest look-up is shown.
 * @param {string} user_id
 * @param {Command} [command]
 */
async function show(user_id, command) {
  const lookup = ++lookups;
  draw(null);
  tell("Waiting for the gate…");
  let done;
  try {
    done = command && (await send({ user_id, ...command }));
    const found = await send({ user_id, command: "show" });
    if (lookup !== lookups) return;
    draw(found.user ?? null);
    if (done || !found.user) tell(describe(done ?? found), failed(done ?? found));
    else tell("");
  } catch (error) {
    const { message } = /** @type {Error} */ (error);
    if (lookup === lookups) tell(done ? describe(done) : message, !done || failed(done));
  }
}

/**
 * @param {Action} command
 * @param {string} [signature_id]
 */
function act(command, signature_id) {
  if (shown && confirm(QUESTIONS[command])) show(shown.user_id, { command, signature_id });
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
 * @param {Action[]} actions
 */
function figure(signature, actions) {
  const lines = [when(signature.captured_at), `Till ${signature.device_id}`, signature.signature_id];
  const buttons = actions.map((action) => {
    const button = element("button", action.charAt(0).toUpperCase() + action.slice(1));
    button.addEventListener("click", () => act(action, signature.signature_id));
    return button;
  });
  const caption = element("figcaption", ...lines.map((line) => element("div", line)));
  return element("figure", picture(signature), caption, ...buttons);
}

/** @param {Verdict} verdict */
function row(verdict) {
  const cells = [
    when(verdict.received_at),
    verdict.device_id,
    verdict.signature_id,
    String(verdict.attempt),
    verdict.decision,
    verdict.score === null ? "none" : `${verdict.score} (needs ${verdict.threshold})`,
    [...verdict.reasons, ...verdict.notes].join(", "),
    verdict.admitted ? "admitted" : verdict.held ? "held" : "not kept",
  ];
  return element("tr", ...cells.map((cell) => element("td", cell)));
}

/** @param {User | null} user */
function draw(user) {
  shown = user;
  byId("record").hidden = !user;
  byId("name").textContent = user?.user_id ?? "";
  /** @type {<Item>(id: string, items: Item[] | undefined, make: (item: Item) => Node) => void} */
  const fill = (id, items, make) => byId(id).replaceChildren(...(items ?? []).map(make));
  fill("explanation", user?.explanation, (line) => element("li", line));
  fill("triplet", user?.triplet?.signatures, (one) => figure(one, ["revoke"]));
  fill("held", user?.held, (one) => figure(one, ["confirm", "revoke"]));
  fill("pool", user?.pool, (one) => figure(one, ["revoke"]));
  fill("verdicts", user?.verdicts.toReversed(), row);
}

byId("search").addEventListener("submit", (event) => {
  event.preventDefault();
  show(typedInto("user"));
});
byId("reset").addEventListener("click", () => act("reset"));
byId("erase").addEventListener("click", () => act("erase"));
byId("export").addEventListener("click", () => {
  const link = element("a");
  link.href = URL.createObjectURL(new Blob([JSON.stringify(shown)], { type: "application/json" }));
  link.download = "inkgate-user.json";
  link.click();
  URL.revokeObjectURL(link.href);
});
