/** The calls that the pad's page makes to its own server, which stands in for a shop's. */

import type { Ink } from "../src/index.js";

export const TIMEOUT_MS = 5000;

/** When the server last wiped the user, by either button on any page, or 0. It only grows. */
export interface Wipe {
  wiped_at: number;
}

export interface Session extends Wipe {
  user_id: string;
  token: string;
  /** Whether the server can reach the gate. */
  ready: boolean;
  /** It changes whenever a page may have changed the record. */
  revision: number;
}

export interface PastVerdict {
  signature_id: string;
  decision: "accept" | "reacquire" | "refer";
  score: number | null;
  admitted: boolean;
  held: boolean;
  reasons: string[];
  notes: string[];
}

export interface UserRecord {
  triplet: Ink[];
  verdicts: PastVerdict[];
  /** Whether the pool has a full signature, in whose place the gate takes no simple mark. */
  has_name: boolean;
}

/** The page's address lacks the passcode, or has that of an earlier run. */
export class PasscodeError extends Error {}

async function call(method: "GET" | "POST", path: string): Promise<unknown> {
  const response = await fetch(`pad/${path}`, {
    method,
    headers: { Authorization: `Bearer ${location.hash.slice(1)}` },
    signal: AbortSignal.timeout(TIMEOUT_MS),
  });
  if (response.status === 401) throw new PasscodeError();
  if (response.status !== 200) throw new Error(`HTTP ${response.status}`);
  return response.json();
}

export const getSession = () => call("GET", "session") as Promise<Session>;
export const getRecord = () => call("GET", "record") as Promise<UserRecord>;
export const wipeUser = (how: "forget" | "reset") => call("POST", how) as Promise<Wipe>;
