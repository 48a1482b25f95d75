/** A till's client: it sends a whole signature, and always lets the sale go on in time. */

import { Forwarder } from "./forwarder.js";
import { isEmpty, type Ink, type SignaturePadData } from "./ink.js";
import { post, type Failure, type Gateway, type Reply, type Submission } from "./post.js";
import type { Queue } from "./queue.js";

const FIRST_RETRY_MS = 100;
/** A guest who signs this long after a request to sign again is taken for a new one. */
const GUEST_PATIENCE_MS = 60_000;

export interface TillOptions extends Gateway {
  /** How long `send` waits for a verdict, retries included. The default is 3,000. */
  timeoutMs?: number;
  /** Where customers' signatures wait during an outage. Without it they are dropped. */
  queue?: Queue;
  /** The kind of device, for the operator's dashboards. */
  deviceModel?: string;
  /** What to tell a customer who presses Done on an empty pad. */
  emptyMessage?: string;
  /** It is told why a signature was not delivered, and by default warns on the console. */
  onProblem?: (problem: string) => void;
}

/** What a signature belongs to. Without `userId` it is a guest's, of which nothing is kept. */
export interface Sale {
  userId?: string;
  sessionId?: string;
}

/**
 * The gate's decision, or why there is none: the pad was `empty`, the gateway has the signature
 * and its verdict is `pending`, it is `queued` here, or it is `unsent`, and the till has given up.
 */
export type Outcome = "accept" | "reacquire" | "refer" | "empty" | "pending" | "queued" | "unsent";

export interface Answer {
  outcome: Outcome;
  /** Whether to ask for another signature. Otherwise the sale goes on. */
  askAgain: boolean;
  /** What to show the customer, if anything. */
  message: string | null;
  /** The code of the reason for `reacquire` or `refer`. */
  reason: string | null;
  /** The id under which verifiers see the signature. An empty pad has none. */
  signatureId: string | null;
  /** Why the signature is `queued` or `unsent`. It is not for the customer. */
  error: string | null;
}

export class Till {
  readonly #options: TillOptions;
  readonly #timeoutMs: number;
  readonly #forwarder: Forwarder | undefined;
  #last = { digest: NaN, id: "", attempt: 1 };
  #guest = { attempt: 0, askedAtMs: 0, sessionId: undefined as string | undefined };

  constructor(options: TillOptions) {
    this.#options = options;
    this.#timeoutMs = options.timeoutMs ?? 3000;
    if (!(this.#timeoutMs > 0)) throw new RangeError("timeoutMs must be positive");
    if (typeof options.url !== "string" || !options.token) {
      throw new TypeError("A till needs the gateway's url and a token");
    }
    this.#forwarder = options.queue && new Forwarder(options, options.queue, this.#report);
    void this.flush();
  }

  /** Send a signature. No fault of the network or the gateway makes this reject. */
  async send(ink: Ink | SignaturePadData, sale: Sale = {}): Promise<Answer> {
    if (isEmpty(ink)) {
      const message = this.#options.emptyMessage ?? "Please sign in the box.";
      return answer("empty", { message });
    }
    const submission = this.#submission(ink, sale);
    const signatureId = submission.signature_id;
    const reply = await this.#postWithRetries(submission);
    const verdict = reply.kind === "judged" ? reply.verdict : undefined;
    const isGuestAskedAgain = !submission.user_id && verdict?.decision === "reacquire";
    const attempt = isGuestAskedAgain ? verdict.attempt : 0;
    this.#guest = { attempt, askedAtMs: Date.now(), sessionId: sale.sessionId };
    if ("error" in reply) return this.#setAside(submission, reply);
    void this.flush();
    if (!verdict) return answer("pending", { signatureId });
    const { decision, message, reason } = verdict;
    return answer(decision, { signatureId, message, reason });
  }

  /** Try the queued signatures now. The till also does so by itself. */
  async flush(): Promise<void> {
    await this.#forwarder?.flush();
  }

  /** Stop sending in the background. The queue keeps what it holds. */
  close(): void {
    this.#forwarder?.close();
  }

  #submission(ink: Ink | SignaturePadData, { userId, sessionId }: Sale): Submission {
    const text = JSON.stringify(ink);
    // Done pressed twice must not look like a replayed capture, so the same ink keeps its id.
    const digest = hash(JSON.stringify([userId, sessionId]) + text);
    if (digest !== this.#last.digest) {
      // The gate counts a known customer's attempts, but keeps nothing about a guest.
      const guest = this.#guest;
      const isSameGuest =
        guest.sessionId === sessionId && Date.now() - guest.askedAtMs < GUEST_PATIENCE_MS;
      this.#last = { digest, id: randomId(), attempt: isSameGuest ? guest.attempt + 1 : 1 };
    }
    return {
      signature_id: this.#last.id,
      // This is a copy, because signature_pad goes on writing to the array that it hands out.
      ink: JSON.parse(text) as typeof ink,
      captured_at: new Date().toISOString(),
      user_id: userId,
      session_id: sessionId,
      device_model: this.#options.deviceModel,
      pointer: Array.isArray(ink) ? undefined : ink.pointer,
      attempt: userId ? undefined : this.#last.attempt,
    };
  }

  async #postWithRetries(submission: Submission): Promise<Reply> {
    const deadline = performance.now() + this.#timeoutMs;
    for (let backoffMs = FIRST_RETRY_MS; ; backoffMs *= 2) {
      const reply = await post(this.#options, submission, deadline - performance.now());
      if (reply.kind !== "unavailable" && reply.kind !== "failed") return reply;
      const waitMs = Math.max(reply.retryAfterMs, backoffMs * (0.5 + Math.random() / 2));
      if (performance.now() + waitMs >= deadline) return reply;
      await new Promise((resolve) => setTimeout(resolve, waitMs));
    }
  }

  /** Queue a signature if it can be of use later. A guest's cannot, as nothing of it is kept. */
  async #setAside(submission: Submission, { kind, error, retryAfterMs }: Failure): Promise<Answer> {
    const { queue } = this.#options;
    let outcome: Outcome = "unsent";
    if (queue && submission.user_id && kind !== "invalid" && kind !== "forbidden") {
      try {
        await queue.add(submission);
        outcome = "queued";
        this.#forwarder?.flushLater(retryAfterMs);
      } catch (cause) {
        error += `. It could not be queued: ${String(cause)}`;
      }
    }
    this.#report(`Signature ${submission.signature_id} is ${outcome}. ${error}`);
    return answer(outcome, { signatureId: submission.signature_id, error });
  }

  /** Tell the listener of a problem. If it throws, the sale and the queue still go on. */
  readonly #report = (problem: string): void => {
    queueMicrotask(() => {
      (this.#options.onProblem ?? console.warn)(problem);
    });
  };
}

function answer(outcome: Outcome, known: Partial<Answer>): Answer {
  const askAgain = outcome === "reacquire" || outcome === "empty";
  const unknown = { message: null, reason: null, signatureId: null, error: null };
  return { outcome, askAgain, ...unknown, ...known };
}

// A page on plain HTTP has neither `crypto.randomUUID` nor `crypto.subtle`.

function randomId(): string {
  const bytes = crypto.getRandomValues(new Uint8Array(16));
  return Array.from(bytes, (byte) => byte.toString(16).padStart(2, "0")).join("");
}

/** The 32-bit FNV-1a hash. */
function hash(text: string): number {
  let value = 0x811c9dc5;
  for (let i = 0; i < text.length; i++) value = Math.imul(value ^ text.charCodeAt(i), 0x01000193);
  return value;
}
