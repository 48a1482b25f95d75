/** A bounded store, in IndexedDB, for signatures that wait for the end of an outage. */

import type { Submission } from "./post.js";

/** The version of the stored format. */
const FORMAT = 1;
const STORE = "signatures";
const BY_TIME = "queuedAtMs";

interface Entry {
  submission: Submission;
  queuedAtMs: number;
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

  constructor({ name = "inkgate", maxSignatures = 1000, maxAgeMs = 7 * 864e5 }: QueueOptions = {}) {
    if (!(maxSignatures >= 1 && maxAgeMs > 0)) {
      throw new RangeError("maxSignatures and maxAgeMs must be positive");
    }
    this.#name = name;
    this.#maxSignatures = maxSignatures;
    this.#maxAgeMs = maxAgeMs;
  }

  /** The number of signatures that wait. */
  size(): Promise<number> {
    return this.#transact((store) => result(store.count()));
  }

  /** Delete every signature unsent. */
  async clear(): Promise<void> {
    await this.#transact((store) => result(store.clear()));
  }

  /** Store a signature unless it is here already. This rejects if the queue is full. @internal */
  add(submission: Submission): Promise<void> {
    return this.#transact(async (store) => {
      if (await result(store.count(submission.signature_id))) return;
      if ((await result(store.count())) >= this.#maxSignatures) {
        throw new Error(`the queue is full, with ${this.#maxSignatures} signatures`);
      }
      store.add({ submission, queuedAtMs: Date.now() } satisfies Entry, submission.signature_id);
    });
  }

  /** Delete the signatures that have waited too long, and return their ids. @internal */
  expire(): Promise<string[]> {
    return this.#transact(async (store) => {
      const expired = await idsIn(store, IDBKeyRange.upperBound(Date.now() - this.#maxAgeMs));
      for (const id of expired) store.delete(id);
      return expired;
    });
  }

  /** The ids of the signatures that wait, oldest first. @internal */
  ids(): Promise<string[]> {
    return this.#transact(idsIn);
  }

  /** Read a signature. Another tab may have sent it since it was listed. @internal */
  async get(id: string): Promise<Submission | undefined> {
    const entry = await this.#transact((store) => result<unknown>(store.get(id)));
    return (entry as Entry | undefined)?.submission;
  }

  /** @internal */
  async delete(id: string): Promise<void> {
    await this.#transact((store) => result(store.delete(id)));
  }

  /** Do some work in one transaction, and wait until it is on the disk. */
  async #transact<T>(work: (store: IDBObjectStore) => Promise<T>): Promise<T> {
    const opening = indexedDB.open(this.#name, FORMAT);
    opening.onupgradeneeded = () => {
      opening.result.createObjectStore(STORE).createIndex(BY_TIME, BY_TIME);
    };
    const database = await result(opening);
    try {
      const transaction = database.transaction(STORE, "readwrite", { durability: "strict" });
      const committed = new Promise((resolve, reject) => {
        transaction.oncomplete = resolve;
        transaction.onabort = () => {
          reject(transaction.error ?? new Error("the transaction was aborted"));
        };
      });
      return (await Promise.all([work(transaction.objectStore(STORE)), committed]))[0];
    } finally {
      database.close();
    }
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
