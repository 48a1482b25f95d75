package inkgate;

import static java.util.concurrent.TimeUnit.NANOSECONDS;

import java.io.IOException;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.Executor;
import java.util.concurrent.Future;
import java.util.concurrent.FutureTask;
import java.util.concurrent.TimeoutException;

/**
 * A signature's copy in the queue while the customer waits, so that a crash loses nothing. The disk
 * is used on another thread, because a slow one must not hold up the sale.
 */
final class Deposit {
  private final OutageQueue queue;
  private final Executor disk;
  private final String id;
  private final FutureTask<Boolean> isNew;

  /** Starts to store a signature. The executor must run its work in order. */
  Deposit(OutageQueue queue, Executor disk, Submission submission) {
    this.queue = queue;
    this.disk = disk;
    id = submission.id();
    queue.reserve(id);
    isNew = new FutureTask<>(() -> queue.add(submission));
    disk.execute(isNew);
  }

  /** Waits until the signature is on the disk, and returns null, or else why it is not. */
  String await(long deadlineNs) {
    return failureOf(isNew, deadlineNs);
  }

  /** Leaves the signature to be sent later. It returns null, or why that cannot be promised. */
  String keep(long deadlineNs) {
    String failure = await(deadlineNs);
    queue.release(id);
    return failure;
  }

  /**
   * Takes the signature out again. If that fails, the queue sends it once more, which is harmless.
   * One that an earlier press of Done has queued stays, unless it is now delivered.
   */
  void withdraw(boolean isDelivered, long deadlineNs) {
    FutureTask<Void> removal =
        new FutureTask<>(
            () -> {
              try {
                if (isNew.get() || isDelivered) {
                  queue.remove(id);
                }
                return null;
              } finally {
                queue.release(id);
              }
            });
    disk.execute(removal);
    failureOf(removal, deadlineNs);
  }

  /** Waits for work even if interrupted, as a till that is shutting down must store its ink. */
  private static String failureOf(Future<?> work, long deadlineNs) {
    try {
      work.get(deadlineNs - System.nanoTime(), NANOSECONDS);
      return null;
    } catch (TimeoutException late) {
      return "the disk did not answer in time";
    } catch (ExecutionException failure) {
      Throwable cause = failure.getCause();
      return cause instanceof IOException ? cause.getMessage() : cause.toString();
    } catch (InterruptedException interruption) {
      String failure = failureOf(work, deadlineNs);
      Thread.currentThread().interrupt();
      return failure;
    }
  }
}
