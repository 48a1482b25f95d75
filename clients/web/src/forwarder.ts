/** Sends queued signatures in the background. Their verdicts are never shown to anyone. */

import { post, type Gateway } from "./post.js";
import type { Queue } from "./queue.js";

const FIRST_WAIT_MS = 1000;
const LONGEST_WAIT_MS = 60_000;
/** Nobody waits for a queued signature, so a slow link is given time. */
const TIMEOUT_MS = 30_000;

export class Forwarder {
  /** The ids of signatures whose customers still wait. The till sends those itself. */
  readonly live = new Set<string>();
  readonly #gateway: Gateway;
  readonly #queue: Queue;
  readonly #report: (problem: string) => void;
  #rounds = Promise.resolve();
  #timer: ReturnType<typeof setTimeout> | undefined;
  #waitMs = FIRST_WAIT_MS;
  #isClosed = false;

  constructor(gateway: Gateway, queue: Queue, report: (problem: string) => void) {
    this.#gateway = gateway;
    this.#queue = queue;
    this.#report = report;
  }

  /** Try each queued signature, once any round that is under way has ended. */
  flush(): Promise<void> {
    return (this.#rounds = this.#rounds.then(() => this.#round()));
  }

  /** Plan a round, unless one is planned. The waits grow, and differ between tills. */
  flushLater(atLeastMs = 0): void {
    if (this.#timer !== undefined || this.#isClosed) return;
    const waitMs = Math.max(atLeastMs, this.#waitMs * (0.5 + Math.random() / 2));
    this.#timer = setTimeout(() => void this.flush(), Math.min(waitMs, LONGEST_WAIT_MS));
    this.#waitMs = Math.min(2 * this.#waitMs, LONGEST_WAIT_MS);
  }

  close(): void {
    this.#isClosed = true;
    clearTimeout(this.#timer);
  }

  async #round(): Promise<void> {
    clearTimeout(this.#timer);
    this.#timer = undefined;
    try {
      const retryAfterMs = await this.#sendAll();
      if (await this.#queue.size()) this.flushLater(retryAfterMs);
      else this.#waitMs = FIRST_WAIT_MS;
    } catch (error) {
      this.#report(`The queue could not be used: ${String(error)}`);
      this.flushLater();
    }
  }

  /** Send the oldest first, and return how long the gateway asked to be left alone. */
  async #sendAll(): Promise<number> {
    for (const id of await this.#queue.expire()) {
      this.#report(`Signature ${id} waited too long, and was deleted unsent`);
    }
    for (const id of await this.#queue.ids()) {
      if (this.#isClosed) break;
      // The till may begin or finish with a signature while it is being read.
      if (this.live.has(id)) continue;
      const signature = await this.#queue.get(id);
      if (!signature || this.live.has(id)) continue;
      signature.submission.queued = true;
      const reply = await post(this.#gateway, signature, TIMEOUT_MS);
      switch (reply.kind) {
        case "judged":
        case "stored":
          await this.#queue.delete(id);
          break;
        case "invalid":
          await this.#queue.delete(id);
          this.#report(`Signature ${id} was refused, and deleted. ${reply.error}`);
          break;
        // These may hold for this signature alone, as when the token is another customer's.
        case "forbidden":
        case "failed":
          this.#report(`Signature ${id} stays in the queue. ${reply.error}`);
          break;
        case "unauthorized":
        case "unavailable":
          this.#report(`The queue waits. ${reply.error}`);
          return reply.retryAfterMs;
      }
    }
    return 0;
  }
}
