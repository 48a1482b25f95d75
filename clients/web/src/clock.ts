/** Measures ages on a till whose clock may be changed. When in doubt, a thing is older. */

/** The wall clock and the monotonic one are rounded, so they may differ by this without a cause. */
const NOISE_MS = 250;

/** Gives the time since something happened, in milliseconds. */
export type Age = () => number;

/** Time something in this page. The wall clock can go back, and the other one stops in sleep. */
export function stopwatch(earlierMs = 0): Age {
  const [wallMs, monotonicMs] = [Date.now(), performance.now()];
  return () => earlierMs + Math.max(Date.now() - wallMs, performance.now() - monotonicMs);
}

export interface Moment {
  /** It follows the monotonic clock while a page is open, and the wall clock in between. */
  steadyMs: number;
  /** The sum of the time that may have passed besides, as in a leap that may have been sleep. */
  doubtMs: number;
}

interface State extends Moment {
  /** The steady time less the wall clock's. */
  offsetMs: number;
}

/** A clock that never goes back, and outlasts the page. It is kept in `localStorage`. */
export class SteadyClock {
  readonly #key: string;
  readonly #unknownGapMs: number;
  #state: State | undefined;
  /** The wall clock less the monotonic one. It changes when the clock is set, or in sleep. */
  #skewMs = 0;

  /** `unknownGapMs` is taken to have passed if the wall clock went back while no page watched. */
  constructor(name: string, unknownGapMs: number) {
    this.#key = `inkgate-clock-1:${name}`;
    this.#unknownGapMs = unknownGapMs;
  }

  now(): Moment {
    const wallMs = Date.now();
    const skewMs = wallMs - performance.now();
    const stored = this.#load();
    if (!this.#state) {
      this.#state = stored ?? { steadyMs: 0, doubtMs: 0, offsetMs: 0 };
      this.#skewMs = skewMs;
      // The next page cannot see a change of the clock that this one has not written down.
      for (const type of ["pagehide", "visibilitychange"]) addEventListener(type, () => this.now());
    }
    let { offsetMs, doubtMs } = this.#state;
    const leapMs = skewMs - this.#skewMs;
    if (Math.abs(leapMs) > NOISE_MS) {
      this.#skewMs = skewMs;
      offsetMs -= leapMs;
      doubtMs += Math.max(leapMs, 0);
    }
    doubtMs = Math.max(doubtMs, stored?.doubtMs ?? 0);
    if (stored && wallMs + offsetMs < stored.steadyMs - NOISE_MS) {
      offsetMs = stored.steadyMs - wallMs;
      doubtMs += this.#unknownGapMs;
    }
    const steadyMs = wallMs + offsetMs;
    this.#state = { steadyMs, doubtMs, offsetMs };
    this.#save();
    return { steadyMs, doubtMs };
  }

  /** The longest time that can have passed since a moment. */
  since(then: Moment): number {
    const now = this.now();
    const [steadyMs, doubtMs] = [now.steadyMs - then.steadyMs, now.doubtMs - then.doubtMs];
    // A moment from the future was read from a clock of which there is no record.
    if (steadyMs < -NOISE_MS || doubtMs < 0) return this.#unknownGapMs;
    return Math.max(steadyMs, 0) + doubtMs;
  }

  // Storage may be full or forbidden. The clock then lasts as long as the page.

  #load(): State | undefined {
    try {
      return (JSON.parse(localStorage.getItem(this.#key) ?? "null") as State | null) ?? undefined;
    } catch {
      return undefined;
    }
  }

  #save(): void {
    try {
      localStorage.setItem(this.#key, JSON.stringify(this.#state));
    } catch {
      return;
    }
  }
}

/** Wait for work, but no longer than the time given. */
export async function within<T>(timeMs: number, work: Promise<T>, otherwise: T): Promise<T> {
  let timer;
  const late = new Promise<T>((resolve) => (timer = setTimeout(resolve, timeMs, otherwise)));
  try {
    return await Promise.race([work, late]);
  } finally {
    clearTimeout(timer);
  }
}
