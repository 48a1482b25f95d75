/** Every word on the page follows from one state, so that no two parts can contradict each other. */

import { picture, type Answer, type Ink, type Outcome } from "../src/index.js";
import type { PastVerdict, Session, UserRecord } from "./back-end.js";

export interface State {
  link: "connecting" | "ready" | "no gate" | "offline" | "locked";
  session?: Session;
  /** What became of the ink on show. There is none while it is being written. */
  answer?: Answer | "checking";
  record?: UserRecord;
  /** What to say in place of the triplet's caption. */
  news?: keyof typeof NEWS;
}

type Stage = Outcome | "writing" | "checking" | "locked";

/** For each stage: a heading, and the text to show if the gateway gives none. */
const WORDS: Record<Stage, [string, string]> = {
  writing: ["Sign in the box", "Use a pen, finger or mouse, then press Done."],
  checking: ["Checking…", ""],
  empty: ["Nothing to check yet", ""],
  accept: ["Accepted", "Thank you. To sign again, just start writing."],
  reacquire: ["Please sign again", ""],
  refer: ["Referred to staff", ""],
  pending: ["No answer yet", "Your signature has arrived. Press Done to ask again."],
  queued: ["Not sent yet", ""],
  unsent: ["Not checked", "There was no answer. Press Done to try again."],
  locked: ["This address does not work", "Each start of inkgate pad prints a new one."],
};
const OUT_OF_REACH = "There was no answer. Your signature stays here for now.";
const REFUSED = "It could not be taken as it is. Please sign again.";
const PROBLEMS: Partial<Record<State["link"], string>> = {
  "no gate": "Offline: the gate is out of reach",
  offline: "Offline: is inkgate pad running?",
  locked: "Open the address that inkgate pad printed",
};
/** Each is a text, and whether it is a problem. */
const NEWS = {
  outdated: ["Your best three could not be brought up to date.", true],
  erasing: ["Erasing…", false],
  forget: ["Your signatures have been erased.", false],
  reset: ["Your next signatures will make a new best three.", false],
  unconfirmed: ["Erasing was not confirmed. Please try again.", true],
} as const;

let drawn = "[]";

export function element(id: string): HTMLButtonElement {
  return document.getElementById(id) as HTMLButtonElement;
}

export function render(state: State): void {
  const { link, session, answer, record, news } = state;
  const problem = PROBLEMS[link];
  show(
    "connection",
    problem ?? (session ? `Signing as ${session.user_id}` : "Connecting…"),
    !!problem,
  );

  const known = answer === "checking" ? undefined : answer;
  // The record may have the verdict whose answer was lost.
  const past = record?.verdicts.find((verdict) => verdict.signature_id === known?.signatureId);
  const told = answer === "checking" ? answer : (past?.decision ?? answer?.outcome ?? "writing");
  const stage = link === "locked" ? link : told;
  const remark = past && record && whyLeftOut(past, record.has_name);
  element("verdict").dataset.outcome = stage;
  show("decision", WORDS[stage][0]);
  show("message", remark ?? message(stage, state, known));
  show("score", past?.score ? `Score ${past.score} of 100` : "");

  const triplet = record?.triplet;
  const caption = triplet?.length
    ? "These are your three best signatures so far."
    : "Your best three signatures will appear here.";
  const [note, isProblem] = news ? NEWS[news] : [record ? caption : "", false];
  show("triplet-note", note, isProblem);
  drawTriplet(triplet ?? []);

  element("afresh").hidden = !(remark ?? (past?.held && record?.has_name));
  for (const id of ["done", "forget"]) element(id).disabled = !session;
}

function message(stage: Stage, { link }: State, answer: Answer | undefined): string {
  if (stage === "unsent" && /^HTTP 4(00|09|13)/.test(answer?.error ?? "")) return REFUSED;
  if (stage === "unsent" && link !== "ready") return OUT_OF_REACH;
  return (stage === answer?.outcome ? answer.message : null) ?? WORDS[stage][1];
}

/** Say why a signature cannot be among the best three, if the gateway's message does not. */
function whyLeftOut(verdict: PastVerdict, hasName: boolean): string | undefined {
  const { decision, admitted, held, reasons, notes } = verdict;
  if (admitted) return undefined;
  if (hasName && (notes.includes("simple") || reasons.includes("too_simple"))) {
    return "A mark is not taken for your name. Sign in full, or start afresh.";
  }
  if (decision !== "accept") return undefined;
  if (!held) return "It was not kept, so your best three stay.";
  if (notes.includes("untimed")) return "It has no timing, so it is held and your best three stay.";
  return "It is unlike your earlier ones, so it is held and your best three stay.";
}

/** Ids and messages come from outside the page, so they are only ever shown as text. */
function show(id: string, text: string, isProblem = false): void {
  // A screen reader would read out unchanged text again.
  if (element(id).textContent !== text) element(id).textContent = text;
  element(id).classList.toggle("problem", isProblem);
}

function drawTriplet(signatures: Ink[]): void {
  const text = JSON.stringify(signatures);
  if (text === drawn) return;
  drawn = text;
  [...element("triplet").children].forEach((frame, i) => {
    frame.replaceChildren(...signatures.slice(i, i + 1).map(picture));
  });
}
