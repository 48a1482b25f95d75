/** A bounded store, in IndexedDB, for signatures that the gateway does not have yet. */

import { SteadyClock, type Moment } from "./clock.js";
import type { Outgoing, Submission } from "./post.js";

/** The version of the stored format. */
const FORMAT = 1;
const STORE = "signatures";
const BY_TIME = "queuedAtMs";

interface Entry {
  submission: Submission;
  /** By the steady clock. It orders the queue, and decides expiry. */
  queuedAtMs: number;
  /** Release 0.2 stored only `captured_at`. */
  written?: Moment;
}

export interface QueueOptions {
  /** The database's name. Tills of one origin with different logins need one each. */
  name?: string;
  /** A full queue takes no more. The default is 1,000. */
  maxSignatures?: number;
  /** Older signatures are deleted unsent. The default is seven days. */
  maxAgeMs?: number;
}

/** An outage queue. Give it to a `Till`, which fills it and sends what it holds. */
export class Queue {
  readonly #name: string;
  readonly #maxSignatures: number;
  readonly #maxAgeMs: number;
  readonly #clock: SteadyClock;
  /** It stays open, so that a write has begun before the page can be left. */
  #database: Promise<IDBDatabase> | undefined;

  constructor({ name = "inkgate", maxSignatures = 1000, maxAgeMs = 7 * 864e5 }: QueueOptions = {}) {
    if (!(maxSignatures >= 1 && maxAgeMs > 0)) {
      throw new RangeError("maxSignatures and maxAgeMs must be positive");
    }
    this.#name = name;
    this.#maxSignatures = maxSignatures;
    this.#maxAgeMs = maxAgeMs;
    this.#clock = new SteadyClock(name, maxAgeMs);
  }

  /** The number of signatures that wait. */
  size(): Promise<number> {
    return this.#transact((store) => result(store.count()));
  }

  /** Delete every signature unsent. */
  async clear(): Promise<void> {
    await this.#transact((store) => result(store.clear()));
  }

  /** Store a signature, and say whether it is new here. This rejects if the queue is full. @internal */
  async add({ submission, age }: Outgoing): Promise<boolean> {
    const id = submission.signature_id;
    const now = this.#clock.now();
    const written = { ...now, steadyMs: now.steadyMs - age() };
    const [known, count] = await this.#transact((store) => {
      const counts = Promise.all([result(store.count(id)), result(store.count())]);
      store.put({ submission, queuedAtMs: now.steadyMs, written } satisfies Entry, id);
      return counts;
    });
    if (known || count < this.#maxSignatures) return !known;
    await this.delete(id);
    throw new Error(`the queue is full, with ${this.#maxSignatures} signatures`);
  }

  /** Delete the signatures that have surely waited too long, and return their ids. @internal */
  async expire(): Promise<string[]> {
    const tooOld = IDBKeyRange.upperBound(this.#clock.now().steadyMs - this.#maxAgeMs);
    const expired = await this.#transact((store) => idsIn(store, tooOld));
    await Promise.all(expired.map((id) => this.delete(id)));
    return expired;
  }

  /** The ids of the signatures that wait, oldest first. @internal */
  ids(): Promise<string[]> {
    return this.#transact(idsIn);
  }

  /** Read a signature. Another tab may have sent it since it was listed. @internal */
  async get(id: string): Promise<Outgoing | undefined> {
    const entry = await this.#transact((store) =>
      result(store.get(id) as IDBRequest<Entry | undefined>),
    );
    if (!entry) return undefined;
    const { submission } = entry;
    const written = entry.written ?? { steadyMs: Date.parse(submission.captured_at), doubtMs: 0 };
    return { submission, age: () => this.#clock.since(written) };
  }

  /** @internal */
  async delete(id: string): Promise<void> {
    await this.#transact((store) => result(store.delete(id)));
  }

  /**
   * Make requests in one transaction, and wait until it is on the disk. It is committed before
   * any result comes back, so that it ends even if this page is left or frozen.
   */
  async #transact<T>(work: (store: IDBObjectStore) => Promise<T>): Promise<T> {
    let database;
    try {
      database = await (this.#database ??= this.#open());
      const transaction = database.transaction(STORE, "readwrite", { durability: "strict" });
      const committed = new Promise((resolve, reject) => {
        transaction.oncomplete = resolve;
        transaction.onabort = () => {
          reject(transaction.error ?? new Error("the transaction was aborted"));
        };
      });
      const results = work(transaction.objectStore(STORE));
      transaction.commit();
      return (await Promise.all([results, committed]))[0];
    } catch (error) {
      // Safari drops connections of its own accord, so the next use makes a new one.
      this.#close(database);
      throw error;
    }
  }

  async #open(): Promise<IDBDatabase> {
    const opening = indexedDB.open(this.#name, FORMAT);
    opening.onupgradeneeded = () => {
      opening.result.createObjectStore(STORE).createIndex(BY_TIME, BY_TIME);
    };
    const database = await result(opening);
    // A page that is kept for the Back button must not hold the database.
    addEventListener(
      "pagehide",
      () => {
        this.#close(database);
      },
      { once: true },
    );
    database.onversionchange = database.onclose = () => {
      this.#close(database);
    };
    return database;
  }

  #close(database?: IDBDatabase): void {
    database?.close();
    this.#database = undefined;
  }
}

async function idsIn(store: IDBObjectStore, times?: IDBKeyRange): Promise<string[]> {
  return (await result(store.index(BY_TIME).getAllKeys(times))) as string[];
}

function result<T>(request: IDBRequest<T>): Promise<T> {
  return new Promise((resolve, reject) => {
    request.onsuccess = () => {
      resolve(request.result);
    };
    request.onerror = () => {
      reject(request.error ?? new Error("IndexedDB failed"));
    };
  });
}
