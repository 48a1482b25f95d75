/** The page of `inkgate pad`: a till on the signing element, beside the signer's triplet. */

import { Till, type InkgatePad } from "../src/index.js";
import {
  getRecord,
  getSession,
  PasscodeError,
  TIMEOUT_MS,
  wipeUser,
  type UserRecord,
  type Wipe,
} from "./back-end.js";
import { element, render, type State } from "./view.js";

const HEARTBEAT_MS = 1000;
const QUESTIONS = {
  forget: "Erase every signature of",
  reset: "Drop the signatures so far, and start afresh as",
};

const state: State = { link: "connecting" };
const pad = document.querySelector("inkgate-pad") as InkgatePad;
const till = new Till({
  url: ".",
  token: () => state.session?.token ?? "",
  timeoutMs: TIMEOUT_MS,
  deviceModel: "inkgate-pad",
});
// Answers can come late or out of order, so each part of the page heeds only its latest request.
let verdictNumber = 0;
let recordNumber = 0;
/** The server's revision when the record on show was asked for. */
let revision: number | undefined;
let userId: string | undefined;
let wipedAt: number | undefined;

function update(change: Partial<State>): void {
  render(Object.assign(state, change));
}

async function done(): Promise<void> {
  const number = ++verdictNumber;
  update({ answer: "checking" });
  const answer = await till.send(pad.finish(), { userId: state.session?.user_id });
  if (number === verdictNumber) update({ answer });
  if (answer.outcome === "empty") return;
  if (state.news !== "erasing") state.news = undefined;
  await refreshRecord();
}

async function refreshRecord(): Promise<void> {
  if (state.news === "erasing" || !state.session) return;
  const [number, asked] = [++recordNumber, state.session.revision];
  const record = await getRecord().catch(() => undefined);
  if (number !== recordNumber) return;
  revision = record && asked;
  update({ record: record ?? state.record, news: newsBeside(record) });
}

/** News of a wipe stands until there is a new signature, and a doubt until the record ends it. */
function newsBeside(record: UserRecord | undefined): State["news"] {
  const { news } = state;
  if (!record) return news ?? "outdated";
  const isBlank = record.verdicts.length + record.triplet.length === 0;
  if (news === "unconfirmed") return isBlank ? "forget" : news;
  return news === "outdated" || record.triplet.length > 0 ? undefined : news;
}

async function wipe(how: keyof typeof QUESTIONS): Promise<void> {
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

/** Stop showing ink that this page or another has had erased. */
function heed({ wiped_at }: Wipe): void {
  if (wiped_at > (wipedAt ??= wiped_at)) {
    wipedAt = wiped_at;
    dropRecord();
    pad.clear();
  }
}

function dropRecord(): void {
  recordNumber++;
  state.record = revision = undefined;
}

/** Keep the token fresh, the record current, and the page honest about whether it is connected. */
async function heartbeat(): Promise<void> {
  try {
    const session = await getSession();
    if (session.user_id !== (userId ??= session.user_id)) pad.clear();
    userId = session.user_id;
    heed(session);
    update({ session, link: session.ready ? "ready" : "no gate" });
    if (session.ready && session.revision !== revision) await refreshRecord();
  } catch (error) {
    if (error instanceof PasscodeError) {
      // A server that was started anew knows nothing of what this page was told.
      dropRecord();
      verdictNumber++;
      wipedAt = undefined;
      update({ link: "locked", session: undefined, answer: undefined, news: undefined });
    } else update({ link: "offline" });
  }
  setTimeout(() => void heartbeat(), HEARTBEAT_MS);
}

pad.addEventListener("input", () => {
  verdictNumber++;
  if (state.answer) update({ answer: undefined });
});
const actions = {
  done,
  clear: () => {
    pad.clear();
  },
  forget: () => wipe("forget"),
  afresh: () => wipe("reset"),
};
for (const [id, act] of Object.entries(actions)) {
  const button = element(id);
  button.addEventListener("click", () => void act());
  // A browser makes no click of a tap while another finger still rests on the screen.
  button.addEventListener("pointerup", ({ pointerType, isPrimary, clientX, clientY }) => {
    const isTap = pointerType === "touch" && document.elementFromPoint(clientX, clientY) === button;
    if (isTap && !isPrimary) button.click();
  });
}
render(state);
void heartbeat();
