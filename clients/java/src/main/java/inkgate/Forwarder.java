package inkgate;

import static java.util.concurrent.TimeUnit.MILLISECONDS;

import java.io.File;
import java.io.IOException;
import java.util.concurrent.Future;
import java.util.concurrent.ScheduledExecutorService;
import java.util.concurrent.ScheduledThreadPoolExecutor;
import java.util.concurrent.ThreadPoolExecutor;

/** Sends queued signatures in the background. Their verdicts are never shown to anyone. */
final class Forwarder {
  private static final long FIRST_WAIT_MS = 1000;
  private static final long LONGEST_WAIT_MS = 60_000;

  /** Nobody waits for a queued signature, so a slow link is given time. */
  private static final int TIMEOUT_MS = 30_000;

  private final Gateway gateway;
  private final OutageQueue queue;
  private final Till.Listener listener;
  private final Object roundLock = new Object();

  /** Work that comes after closing is discarded. */
  private final ScheduledExecutorService thread =
      new ScheduledThreadPoolExecutor(1, Gateway.DAEMONS, new ThreadPoolExecutor.DiscardPolicy());

  private Future<?> planned;
  private long waitMs = FIRST_WAIT_MS;

  Forwarder(Gateway gateway, OutageQueue queue, Till.Listener listener) {
    this.gateway = gateway;
    this.queue = queue;
    this.listener = listener;
  }

  /** Tries each queued signature on this thread, once any round that is under way has ended. */
  void flush() {
    synchronized (roundLock) {
      cancelPlan();
      try {
        long retryAfterMs = sendAll();
        if (queue.size() > 0) {
          flushLater(retryAfterMs);
        } else {
          resetWait();
        }
      } catch (IOException failure) {
        listener.onProblem("The queue could not be used: " + failure);
        flushLater(0);
      }
    }
  }

  void flushSoon() {
    thread.execute(this::flush);
  }

  /** Plans a round, unless one is planned. The waits grow, and differ between tills. */
  synchronized void flushLater(long atLeastMs) {
    if (planned == null) {
      long delayMs = Math.min(Math.max(atLeastMs, jittered(waitMs)), LONGEST_WAIT_MS);
      planned = thread.schedule(this::flush, delayMs, MILLISECONDS);
      waitMs = Math.min(2 * waitMs, LONGEST_WAIT_MS);
    }
  }

  static long jittered(long waitMs) {
    return (long) (waitMs * (0.5 + Math.random() / 2));
  }

  void close() {
    thread.shutdownNow();
  }

  private synchronized void cancelPlan() {
    if (planned != null) {
      planned.cancel(false);
      planned = null;
    }
  }

  private synchronized void resetWait() {
    waitMs = FIRST_WAIT_MS;
  }

  /** Sends the oldest first, and returns how long the gateway asked to be left alone. */
  private long sendAll() throws IOException {
    for (File file : queue.waiting()) {
      if (thread.isShutdown()) {
        break;
      }
      String name = "Signature " + OutageQueue.idOf(file);
      Submission submission = queue.read(file);
      if (!file.exists()) {
        // It was delivered or cleared since it was listed.
        continue;
      }
      if (submission == null || queue.isExpired(submission)) {
        queue.delete(file);
        String cause = submission == null ? " was damaged" : " waited too long";
        listener.onProblem(name + cause + ", and was deleted unsent");
        continue;
      }
      submission.body.addProperty("queued", true);
      Reply reply = gateway.post(submission, TIMEOUT_MS);
      switch (reply.kind) {
        case JUDGED:
        case STORED:
          queue.delete(file);
          break;
        case INVALID:
          queue.delete(file);
          listener.onProblem(name + " was refused, and deleted. " + reply.error);
          break;
        case FORBIDDEN:
        case FAILED:
          // These may hold for this signature alone, as when the token is another customer's.
          listener.onProblem(name + " stays in the queue. " + reply.error);
          break;
        default:
          listener.onProblem("The queue waits. " + reply.error);
          return reply.retryAfterMs;
      }
    }
    return 0;
  }
}
