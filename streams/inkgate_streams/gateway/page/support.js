// The support page: it shows one customer's record, and gives commands about that customer alone.

/** @import { Action, Command, Done, Result, Signature, User } from "./support/gateway.js" */
import { commandRow, element, figure, verdictRow } from "./support/elements.js";
import { NoAnswer, send } from "./support/gateway.js";
import { ACTIONS, capital, sentence, words } from "./support/words.js";

/** @param {string} id */
const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));
/** @param {string} id */
const field = (id) => /** @type {HTMLInputElement} */ (byId(id));
/** @param {Done} done */
const succeeded = (done) => ["applied", "unchanged"].includes(done.outcome);

const dialog = /** @type {HTMLDialogElement} */ (byId("dialog"));

/** Each look-up has a number, so that a late answer cannot replace a newer one. */
let lookups = 0;

/**
 * The commands whose result never came. Giving one again reuses its id, and so it has no second
 * effect.
 * @type {Map<string, Command & { command_id: string }>}
 */
const unanswered = new Map();
/** @param {Command} command */
const keyOf = ({ user_id, command, signature_id }) =>
  JSON.stringify([user_id, command, signature_id]);

/**
 * Fetch a customer's record and draw it, unless the page has moved on.
 * @param {string} user_id
 */
async function refresh(user_id, lookup = ++lookups) {
  /** @type {Result | undefined} */
  let found;
  try {
    found = await send(field("token").value, { user_id, command: "show" });
  } finally {
    if (lookup === lookups) draw(found?.user ?? null, found?.allowed);
  }
  for (const [key, { user_id: whose, command_id }] of unanswered) {
    const isListed = found.user?.commands.some((done) => done.command_id === command_id);
    if (isListed || (whose === user_id && found.outcome === "unknown_user")) unanswered.delete(key);
  }
  if (found.outcome === "unknown_user") {
    throw new Error(`Nothing is kept under the id “${user_id}”. Capitals and spaces count.`);
  }
  if (!found.user) throw new Error(sentence(found.reason ?? words(found.outcome)));
  return found;
}

/**
 * Look a customer up, and say what came of it.
 * @param {string} user_id
 * @param {(user: User, at: string) => string} use It returns what to say.
 */
async function lookUp(user_id, use) {
  const lookup = ++lookups;
  tell("Waiting for the gate…");
  try {
    const { user, at } = await refresh(user_id, lookup);
    if (user && lookup === lookups) tell(use(user, at));
  } catch (error) {
    if (lookup === lookups) tell(/** @type {Error} */ (error).message, true);
  }
}

/**
 * Give a command. Its result names the customer, and is told even if the page has moved on.
 * @param {Command} command
 */
async function carryOut(command) {
  const { user_id, command: action } = command;
  const lookup = ++lookups;
  const key = keyOf(command);
  const earlier = unanswered.get(key);
  // A page on plain HTTP has no `crypto.randomUUID`.
  const fresh = Array.from(crypto.getRandomValues(new Uint32Array(4)), (part) => part.toString(16));
  const sent = { ...command, command_id: earlier?.command_id ?? fresh.join("-") };
  unanswered.set(key, sent);
  tell("Waiting for the gate…");
  let result;
  try {
    result = await send(field("token").value, sent);
  } catch (error) {
    const doubt = ` ${capital(action)} for “${user_id}” may not have happened. Press it again: it cannot happen twice.`;
    tell(/** @type {Error} */ (error).message + (error instanceof NoAnswer ? doubt : ""), true);
    return;
  }
  unanswered.delete(key);
  const isErased = action === "erase" && succeeded(result);
  // The command's result matters more than a failure to show the record again. An erasure that
  // answers late may have been followed by new signatures.
  if (lookup === lookups && (!isErased || earlier)) await refresh(user_id).catch(() => undefined);
  else if (isErased && field("user").value === user_id) forget();
  if (isErased) drawReceipt(result);
  if (result.outcome === "applied") tell(`${ACTIONS[action].done} “${user_id}”.`);
  else
    tell(
      `Nothing changed for “${user_id}”. ${sentence(result.reason ?? words(result.outcome))}`,
      !succeeded(result),
    );
}

/** @param {string} text */
function tell(text, failed = false) {
  byId("status").textContent = text;
  byId("status").classList.toggle("failed", failed);
}

/**
 * @param {string} id
 * @param {(Node | string)[][]} rows
 */
function fillTable(id, rows) {
  const labels = byId(id).closest("table")?.querySelectorAll("th");
  const cell = (/** @type {Node | string} */ content, /** @type {number} */ column) => {
    const made = element("td", {}, content);
    made.dataset.label = labels?.[column].textContent ?? "";
    return made;
  };
  byId(id).replaceChildren(...rows.toReversed().map((row) => element("tr", {}, ...row.map(cell))));
  byId(id).closest("section")?.toggleAttribute("hidden", !rows.length);
}

/**
 * @param {User} user
 * @param {string[]} allowed
 */
function drawSignatures(user, allowed) {
  const lists = {
    triplet: user.triplet?.signatures ?? [],
    held: user.held.toReversed(),
    pool: user.pool.toReversed(),
  };
  for (const [id, signatures] of Object.entries(lists)) {
    const figures = signatures.map((signature) => {
      const isConfirmable = id === "held" && user.confirmable.includes(signature.signature_id);
      /** @type {Action[]} */
      const actions = isConfirmable ? ["confirm", "revoke"] : ["revoke"];
      const buttons = actions
        .filter((action) => allowed.includes(action))
        .map((action) =>
          element(
            "button",
            { onclick: () => ask(user.user_id, action, signature) },
            capital(action),
          ),
        );
      const verdict = user.verdicts.findLast(
        (past) => past.signature_id === signature.signature_id,
      );
      const causes = ["Cannot be confirmed", ...(verdict?.reasons ?? []).map(words)];
      const remark =
        id === "held" && !isConfirmable
          ? [element("small", {}, causes.map(sentence).join(" "))]
          : [];
      return figure(signature, ...remark, element("div", { className: "buttons" }, ...buttons));
    });
    byId(id).replaceChildren(...figures);
  }
}

/**
 * Draw a record, or take it off the page. The section in use keeps the focus and its place.
 * @param {User | null} user
 * @param {string[]} allowed The commands that the token may give.
 */
function draw(user, allowed = []) {
  const focused = document.activeElement;
  const section = focused?.closest("#record section");
  const top = section?.getBoundingClientRect().top ?? 0;
  byId("record").hidden = !user;
  if (!user) {
    for (const id of [
      "name",
      "explanation",
      "advice",
      "commands",
      "triplet",
      "held",
      "pool",
      "verdicts",
    ]) {
      byId(id).replaceChildren();
    }
    if (section) byId("user").focus();
    return;
  }
  byId("name").textContent = user.user_id;
  byId("summary").dataset.status = user.status;
  byId("standing").textContent = words(user.status);
  byId("advice").textContent = user.advice ?? "There is nothing to do.";
  byId("explanation").replaceChildren(...user.explanation.map((line) => element("li", {}, line)));
  byId("export").onclick = () => lookUp(user.user_id, saveRecord);
  for (const action of /** @type {const} */ (["reset", "erase"])) {
    byId(action).hidden = !allowed.includes(action);
    byId(action).onclick = () => ask(user.user_id, action);
  }
  byId("read-only").hidden = Object.keys(ACTIONS).some((action) => allowed.includes(action));
  fillTable("commands", user.commands.map(commandRow));
  fillTable("verdicts", user.verdicts.map(verdictRow));
  drawSignatures(user, allowed);
  if (section instanceof HTMLElement) {
    if (!focused?.isConnected) section.focus({ preventScroll: true });
    scrollBy(0, section.getBoundingClientRect().top - top);
  }
}

/** Take the record off the page, and ignore any look-up that is under way. */
function forget() {
  lookups++;
  draw(null);
  tell("");
}

/** @param {Result} result */
function drawReceipt(result) {
  const utc = (/** @type {string | null} */ time) =>
    time && `${new Date(time).toISOString().slice(0, 19).replace("T", " ")} UTC`;
  const lines = Object.entries({
    "Customer id": result.user_id,
    [result.outcome === "applied" ? "Erased at" : "Found already erased at"]: utc(result.at),
    By: result.actor,
    Comment: result.comment,
    "Last copy of the ink gone by": utc(result.ink_gone_by),
    "Last record with the id gone by": utc(result.gone_by),
    "Command id": result.command_id,
  }).flatMap(([name, value]) => (value ? [[name, value]] : []));
  byId("receipt-lines").replaceChildren(
    ...lines.flatMap(([name, value]) => [element("dt", {}, name), element("dd", {}, value)]),
  );
  const text = [
    "Receipt for an erasure from inkgate",
    ...lines.map((line) => line.join(": ")),
    "",
  ].join("\n");
  byId("save").onclick = () => save(text, "erasure", result.user_id, result.at, "txt");
  byId("receipt").hidden = false;
  if (byId("record").hidden) byId("save").focus();
}

/**
 * @param {string} user_id
 * @param {Action} command
 * @param {Signature} [signature]
 */
function ask(user_id, command, signature) {
  byId("question").textContent = `${ACTIONS[command].question} “${user_id}”?`;
  byId("subject").replaceChildren(...(signature ? [figure(signature)] : []));
  byId("consequence").textContent = ACTIONS[command].consequence;
  byId("agree").textContent = capital(command);
  byId("agree").classList.toggle("danger", command !== "confirm");
  const asked = { user_id, command, signature_id: signature?.signature_id };
  field("comment").value = unanswered.get(keyOf(asked))?.comment ?? "";
  byId("answer").onsubmit = (event) => {
    event.preventDefault();
    dialog.close();
    carryOut({ ...asked, comment: field("comment").value.trim() || undefined });
  };
  dialog.showModal();
}

/**
 * Save a file whose name gives the customer and the time, and return that name.
 * @param {string} text
 * @param {string} kind
 * @param {string} user_id
 * @param {string} at
 * @param {string} extension
 */
function save(text, kind, user_id, at, extension) {
  const name = Array.from(user_id.replace(/[^\p{L}\p{N}]+/gu, "-"))
    .slice(0, 40)
    .join("");
  const download = `inkgate-${kind}-${name}-${new Date(at).toISOString().replace(/[-:.]/g, "")}.${extension}`;
  const link = element("a", { download, href: URL.createObjectURL(new Blob([text])) });
  link.click();
  // Some browsers read the file only once its place has been chosen.
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
  return download;
}

/**
 * @param {User} user
 * @param {string} at
 */
function saveRecord(user, at) {
  return `Exported as ${save(JSON.stringify(user), "record", user.user_id, at, "json")}.`;
}

byId("search").addEventListener("submit", (event) => {
  event.preventDefault();
  lookUp(field("user").value, () => {
    byId("receipt").hidden = true;
    return "";
  });
});
// A record must never stand under another customer's id, or another token.
byId("search").addEventListener("input", forget);
// Safari gives no focus to a button that is clicked, and the dialog must have one to return it to.
byId("record").addEventListener(
  "click",
  ({ target }) => target instanceof HTMLButtonElement && target.focus({ preventScroll: true }),
  true,
);
byId("cancel").addEventListener("click", () => dialog.close());
dialog.addEventListener("close", () => dialog.open || byId("subject").replaceChildren());
