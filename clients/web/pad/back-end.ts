/** The calls that the pad's page makes to its own server, which stands in for a shop's. */

import type { Ink } from "../src/index.js";

export const TIMEOUT_MS = 5000;

export interface Session {
  user_id: string;
  token: string;
  /** Whether the server can reach the gate. */
  ready: boolean;
}

export interface UserRecord {
  triplet: Ink[];
  /** The scores of recent signatures, by their ids. */
  scores: Partial<Record<string, number | null>>;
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
export const forgetUser = () => call("POST", "forget");
