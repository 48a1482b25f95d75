/** The page of `inkgate pad`: a till on the signing element, beside the signer's triplet. */

import { picture, Till, type Ink, type InkgatePad, type Outcome } from "../src/index.js";
import {
  forgetUser,
  getSession,
  getRecord,
  PasscodeError,
  TIMEOUT_MS,
  type Session,
} from "./back-end.js";

const HEARTBEAT_MS = 1000;
/** For each state of the ink on show: a heading, and the text to show if the gateway gives none. */
const WORDS: Record<Outcome | "writing" | "checking", [string, string]> = {
  writing: ["Sign in the box", "Use a pen, finger or mouse, then press Done."],
  checking: ["Checking…", ""],
  empty: ["Nothing to check yet", ""],
  accept: ["Accepted", "Thank you. To sign again, just start writing."],
  reacquire: ["Please sign again", ""],
  refer: ["Referred to staff", ""],
  pending: ["No answer yet", "Your signature has arrived. Press Done to ask again."],
  queued: ["Not sent yet", ""],
  unsent: ["Not checked", "There was no answer. Press Done to try again."],
};

const pad = document.querySelector("inkgate-pad") as InkgatePad;
const till = new Till({
  url: ".",
  token: () => session?.token ?? "",
  timeoutMs: TIMEOUT_MS,
  deviceModel: "inkgate-pad",
});
let session: Session | undefined;
// Answers can come late or out of order, so each part of the page heeds only its latest request.
let verdictNumber = 0;
let recordNumber = 0;
let isRecordDue = true;
let isErasing = false;
let signatureIdOnShow: string | null = null;

function element(id: string): HTMLElement {
  return document.getElementById(id) as HTMLElement;
}

/** Ids and messages come from outside the page, so they are only ever shown as text. */
function show(id: string, text: string, isProblem = false): void {
  // A screen reader would read out unchanged text again.
  if (element(id).textContent !== text) element(id).textContent = text;
  element(id).classList.toggle("problem", isProblem);
}

function showVerdict(state: keyof typeof WORDS, message: string | null = null): number {
  element("verdict").dataset.outcome = state;
  show("decision", WORDS[state][0]);
  show("message", message ?? WORDS[state][1]);
  show("score", "");
  signatureIdOnShow = null;
  return ++verdictNumber;
}

function drawTriplet(signatures: Ink[]): void {
  [...element("triplet").children].forEach((frame, i) => {
    frame.replaceChildren(...signatures.slice(i, i + 1).map(picture));
  });
}

async function done(): Promise<void> {
  const number = showVerdict("checking");
  const answer = await till.send(pad.finish(), { userId: session?.user_id });
  if (number === verdictNumber) {
    showVerdict(answer.outcome, answer.message);
    signatureIdOnShow = answer.signatureId;
  }
  if (answer.outcome !== "empty") await refreshRecord();
}

async function refreshRecord(): Promise<void> {
  if (isErasing) return;
  const number = ++recordNumber;
  const record = await getRecord().catch(() => undefined);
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
    record.triplet.length ? best : "Your best three signatures will appear here.",
  );
  const score = record.scores[signatureIdOnShow ?? ""];
  if (score) show("score", `Score ${score} of 100`);
}

async function forget(): Promise<void> {
  if (isErasing || !confirm(`Erase every signature of ${session?.user_id ?? ""}?`)) return;
  isErasing = true;
  isRecordDue = false;
  recordNumber++;
  show("triplet-note", "Erasing…");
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

/** Keep the token fresh, and the page honest about whether it is connected. */
async function heartbeat(): Promise<void> {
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
    isRecordDue ||= isLockedOut;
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
// A browser makes no click of a tap while another finger still rests on the screen.
for (const button of [element("done"), element("clear")]) {
  button.addEventListener("pointerup", ({ pointerType, isPrimary }) => {
    if (pointerType === "touch" && !isPrimary) button.click();
  });
}
showVerdict("writing");
void heartbeat();
