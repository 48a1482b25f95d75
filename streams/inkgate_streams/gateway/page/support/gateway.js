// Sends commands to the gateway, and puts its refusals in plain words.

import { sentence } from "./words.js";

/**
 * The parts of the gateway's answers that the page reads. schemas/openapi.json has them in full.
 *
 * @typedef {"confirm" | "revoke" | "reset" | "erase"} Action
 * @typedef {{ user_id: string, command: Action, signature_id?: string, comment?: string }} Command
 * @typedef {{ x: number[], y: number[], stroke: number[], y_axis: string }} Ink
 * @typedef {Ink & { signature_id: string, device_id: string, captured_at: string }} Signature
 * @typedef {{ received_at: string, device_id: string, signature_id: string, attempt: number,
 *   decision: string, score: number | null, threshold: number, reasons: string[], notes: string[],
 *   admitted: boolean, held: boolean }} Verdict
 * @typedef {{ command: string, command_id: string | null, signature_id: string | null, at: string,
 *   actor: string | null, comment: string | null, outcome: string, reason: string | null }} Done
 * @typedef {{ user_id: string, status: string, advice: string | null, explanation: string[],
 *   triplet: { signatures: Signature[] } | null, held: Signature[], pool: Signature[],
 *   confirmable: string[], verdicts: Verdict[], commands: Done[] }} User
 * @typedef {Done & { user_id: string, user: User | null, ink_gone_by: string | null,
 *   gone_by: string | null, allowed: string[] }} Result
 */

const TIMEOUT_MS = 20_000;

/**
 * A token, without the quotes or spaces that come with it from an email or a chat.
 * @param {string} pasted
 */
function cleaned(pasted) {
  const bare = pasted.replace(/^\W*(Bearer\s)?|[\s\p{Cf}\p{Pi}\p{Pf}"'`]/gu, "");
  if (!/^[!-~]+$/.test(bare)) throw new Error("This is not a token. Paste it again.");
  return bare;
}

/**
 * @param {number} status
 * @param {string} message The gateway's own, which is meant for developers.
 */
function refusal(status, message) {
  if (status === 401) {
    const cause = /has expired|was revoked/.exec(message)?.[0];
    if (cause) return `This token ${cause}. Ask for a new one.`;
    return "The gateway does not accept this token. Check that you pasted all of it.";
  }
  if (message.includes("another user")) return "This token is for another customer.";
  if (status === 403) return "This token does not allow that. Ask for one with the support role.";
  if (status === 429) return "This token has made too many requests. Wait a moment, and try again.";
  return `The gateway refused the request. ${sentence(message)}`;
}

/** An error after which a command may or may not take effect. */
export class NoAnswer extends Error {}

/**
 * Send a command, and return its result or throw an error that can be shown.
 * @param {string} token
 * @param {object} command
 * @returns {Promise<Result>}
 */
export async function send(token, command) {
  const response = await fetch("v1/commands", {
    method: "POST",
    headers: { Authorization: `Bearer ${cleaned(token)}`, "Content-Type": "application/json" },
    body: JSON.stringify(command),
    signal: AbortSignal.timeout(TIMEOUT_MS),
  }).catch(() => null);
  const body = await response?.json().catch(() => null);
  if (!response || !body) throw new NoAnswer("The gateway did not answer.");
  if (response.status === 202)
    throw new NoAnswer("The gate has the request, but has not answered yet.");
  if (response.status >= 500)
    throw new NoAnswer(`The gateway has a problem. ${sentence(body.message ?? "")}`);
  if (!response.ok) throw new Error(refusal(response.status, body.message ?? ""));
  return { ...body, allowed: response.headers.get("Inkgate-Commands")?.split(/, */) ?? [] };
}
