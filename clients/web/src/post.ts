/** One try at posting a signature to the gateway, and what its response means to a till. */

import { within, type Age } from "./clock.js";
import type { Ink, Pointer, SignaturePadData } from "./ink.js";

/** The body of `POST /v1/signatures`, without `age_ms`, which is new at each try. */
export interface Submission {
  signature_id: string;
  ink: Ink | SignaturePadData;
  captured_at: string;
  user_id?: string;
  session_id?: string;
  device_model?: string;
  pointer?: Pointer;
  attempt?: number;
  queued?: boolean;
}

/** A signature on its way, with the time since it was written. */
export interface Outgoing {
  submission: Submission;
  age: Age;
}

export interface Verdict {
  decision: "accept" | "reacquire" | "refer";
  reason: string | null;
  message: string | null;
  attempt: number;
}

/** Why the gateway does not have the signature. */
export interface Failure {
  kind: "invalid" | "unauthorized" | "forbidden" | "failed" | "unavailable";
  error: string;
  retryAfterMs: number;
}

export type Reply = { kind: "judged"; verdict: Verdict } | { kind: "stored" } | Failure;

export interface Gateway {
  /** The gateway's address, without `/v1`. */
  url: string;
  /** A till's token, or a function that is asked for one before each request. */
  token: string | ((userId: string | undefined) => string | Promise<string>);
  /** The value of `Accept-Language`. By default the browser's is sent. */
  language?: string;
}

/** The gateway refuses a greater age, which a wild clock could give. */
const MAX_AGE_MS = 100 * 365 * 864e5;
const DECISIONS: unknown[] = ["accept", "reacquire", "refer"];
const ERRORS: Partial<Record<number, Failure["kind"]>> = {
  400: "invalid",
  401: "unauthorized",
  403: "forbidden",
  409: "invalid",
  413: "invalid",
  415: "invalid",
  500: "failed",
};

/** Post once. This never rejects, and settles within the time given, even if the token is late. */
export async function post(
  gateway: Gateway,
  signature: Outgoing,
  timeoutMs: number,
): Promise<Reply> {
  const request = new AbortController();
  const late = unavailable("The gateway did not answer in time");
  try {
    return await within(timeoutMs, exchange(gateway, signature, request.signal), late);
  } catch (error) {
    return unavailable(`The gateway could not be reached: ${String(error)}`);
  } finally {
    request.abort();
  }
}

async function exchange(
  gateway: Gateway,
  { submission, age }: Outgoing,
  signal: AbortSignal,
): Promise<Reply> {
  const { url, token, language } = gateway;
  const bearer = typeof token === "string" ? token : await token(submission.user_id);
  const response = await fetch(`${url.replace(/\/+$/, "")}/v1/signatures`, {
    method: "POST",
    headers: {
      Authorization: `Bearer ${bearer}`,
      "Content-Type": "application/json",
      ...(language && { "Accept-Language": language }),
    },
    body: JSON.stringify({ ...submission, age_ms: Math.min(Math.ceil(age()), MAX_AGE_MS) }),
    // Ink goes only where the till sent it.
    redirect: "error",
    signal,
  });
  return read(response, submission.signature_id);
}

/** Read a response. A Wi-Fi login page can give any status, so the body is checked too. */
async function read(response: Response, signatureId: string): Promise<Reply> {
  const { status, headers } = response;
  const body = ((await response.json().catch(() => null)) ?? {}) as Record<string, unknown>;
  if (body.signature_id === signatureId) {
    if (status === 202) return { kind: "stored" };
    if (status === 200 && DECISIONS.includes(body.decision)) {
      return { kind: "judged", verdict: body as unknown as Verdict };
    }
  }
  const cause = typeof body.error === "string" && typeof body.message === "string" && body.message;
  // Whoever finds the body too large will do so again.
  const kind = cause || status === 413 ? ERRORS[status] : undefined;
  return {
    kind: kind ?? "unavailable",
    error: `HTTP ${status}: ${cause || "the response is not the gateway's"}`,
    retryAfterMs: 1000 * Number(headers.get("Retry-After")) || 0,
  };
}

function unavailable(error: string): Failure {
  return { kind: "unavailable", error, retryAfterMs: 0 };
}
