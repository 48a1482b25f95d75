/** A till's client: it sends a whole signature, and always lets the sale go on in time. */

import { within } from "./clock.js";
import { Forwarder } from "./forwarder.js";
import { isEmpty, type Ink, type SignaturePadData } from "./ink.js";
import { post, type Failure, type Gateway, type Outgoing, type Reply } from "./post.js";
import type { Queue } from "./queue.js";
import { Submissions, type Sale } from "./submissions.js";

const FIRST_RETRY_MS = 100;
/** A disk is given this long, however short the time-out. */
const LEAST_STORING_MS = 1000;

export interface TillOptions extends Gateway {
  /** How long `send` takes at most, retries included. The default is 3,000. */
  timeoutMs?: number;
  /** It keeps customers' signatures until they are delivered. Without it an outage loses them. */
  queue?: Queue;
  /** The kind of device, for the operator's dashboards. */
  deviceModel?: string;
  /** What to tell a customer who presses Done on an empty pad. */
  emptyMessage?: string;
  /** It is told why a signature was not delivered, and by default warns on the console. */
  onProblem?: (problem: string) => void;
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
  /** Why the signature is `queued` or `unsent`. Show it to staff, and not to the customer. */
  error: string | null;
}

export class Till {
  readonly #options: TillOptions;
  readonly #timeoutMs: number;
  readonly #forwarder: Forwarder | undefined;
  readonly #submissions: Submissions;

  constructor(options: TillOptions) {
    this.#options = options;
    this.#timeoutMs = options.timeoutMs ?? 3000;
    if (!(this.#timeoutMs > 0)) throw new RangeError("timeoutMs must be positive");
    if (typeof options.url !== "string" || !options.token) {
      throw new TypeError("A till needs the gateway's url and a token");
    }
    this.#submissions = new Submissions(options.deviceModel);
    this.#forwarder = options.queue && new Forwarder(options, options.queue, this.#report);
    void this.flush();
  }

  /** Send a signature. No fault of the network, the gateway or the queue makes this reject. */
  async send(ink: Ink | SignaturePadData, sale: Sale = {}): Promise<Answer> {
    if (isEmpty(ink)) {
      const message = this.#options.emptyMessage ?? "Please sign in the box.";
      return answer("empty", { message });
    }
    const signature = this.#submissions.make(ink, sale);
    if (!signature) {
      const error = "This ink was written for another sale. Clear the pad, and sign again";
      this.#report(error);
      return answer("unsent", { error });
    }
    const id = signature.submission.signature_id;
    this.#forwarder?.live.add(id);
    try {
      return await this.#deliver(signature);
    } finally {
      this.#forwarder?.live.delete(id);
    }
  }

  /** Try the queued signatures now. The till also does so by itself. */
  async flush(): Promise<void> {
    await this.#forwarder?.flush();
  }

  /** Stop sending in the background. The queue keeps what it holds. */
  close(): void {
    this.#forwarder?.close();
  }

  /** Store and post at once, so that a reload loses nothing and a busy store delays no verdict. */
  async #deliver(signature: Outgoing): Promise<Answer> {
    const startMs = performance.now();
    const { signature_id: signatureId, user_id: userId } = signature.submission;
    // A guest's signature is of no use later, as nothing of it is kept.
    const queue = userId ? this.#options.queue : undefined;
    const storing = queue?.add(signature).catch(String);
    const reply = await this.#postWithRetries(signature, startMs + this.#timeoutMs);
    const verdict = reply.kind === "judged" ? reply.verdict : undefined;
    this.#submissions.answered(signatureId, verdict);
    if ("error" in reply) {
      const leftMs = startMs + Math.max(this.#timeoutMs, LEAST_STORING_MS) - performance.now();
      return this.#setAside(signatureId, reply, storing, leftMs);
    }
    if (queue) this.#unqueue(signatureId);
    void this.flush();
    if (!verdict) return answer("pending", { signatureId });
    const { decision, message, reason } = verdict;
    return answer(decision, { signatureId, message, reason });
  }

  async #postWithRetries(signature: Outgoing, deadline: number): Promise<Reply> {
    for (let backoffMs = FIRST_RETRY_MS; ; backoffMs *= 2) {
      const reply = await post(this.#options, signature, deadline - performance.now());
      if (reply.kind !== "unavailable" && reply.kind !== "failed") return reply;
      const waitMs = Math.max(reply.retryAfterMs, backoffMs * (0.5 + Math.random() / 2));
      if (performance.now() + waitMs >= deadline) return reply;
      await new Promise((resolve) => setTimeout(resolve, waitMs));
    }
  }

  /** Leave a signature in the queue if it can succeed later. `storing` gives a text if it fails. */
  async #setAside(
    signatureId: string,
    { kind, error, retryAfterMs }: Failure,
    storing: Promise<boolean | string> | undefined,
    leftMs: number,
  ): Promise<Answer> {
    let outcome: Outcome = "unsent";
    if (storing) {
      const stored = await within(leftMs, storing, "the browser's storage is busy");
      if (kind === "invalid" || kind === "forbidden") {
        // One that was queued before this try stays, as its answer promised.
        if (stored !== false) this.#unqueue(signatureId);
      } else {
        if (typeof stored === "string") error += `. It could not be queued: ${stored}`;
        else outcome = "queued";
        // A write that is only late still lands, and is then delivered.
        this.#forwarder?.flushLater(retryAfterMs);
      }
    }
    this.#report(`Signature ${signatureId} is ${outcome}. ${error}`);
    return answer(outcome, { signatureId, error });
  }

  /** Nobody need wait for this: the store keeps the order, and the gate judges a repeat once. */
  #unqueue(signatureId: string): void {
    this.#options.queue?.delete(signatureId).catch((error: unknown) => {
      this.#report(`The queue could not be used: ${String(error)}`);
    });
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
