package inkgate;

import static java.util.concurrent.TimeUnit.MILLISECONDS;
import static java.util.concurrent.TimeUnit.NANOSECONDS;
import static java.util.concurrent.TimeUnit.SECONDS;

import inkgate.Answer.Outcome;
import inkgate.Reply.Kind;
import java.io.Closeable;
import java.io.IOException;
import java.net.MalformedURLException;
import java.net.URI;
import java.net.URL;
import java.util.Locale;
import java.util.Objects;
import java.util.concurrent.Executor;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.ThreadPoolExecutor;
import java.util.logging.Level;
import java.util.logging.Logger;
import javax.net.ssl.SSLSocketFactory;

/**
 * A till's client: it sends a whole signature, and always lets the sale go on in time. Keep one
 * open for as long as the till runs. Any thread may use it.
 */
public final class Till implements Closeable {
  private static final long FIRST_RETRY_MS = 100;

  /** A sound disk may take this long to sync a file, however short the time-out. */
  private static final int LEAST_DISK_MS = 1000;

  private static final Logger LOG = Logger.getLogger("inkgate");

  private final Gateway gateway;
  private final Submissions submissions;
  private final int timeoutMs;
  private final String emptyMessage;
  private final Listener listener;

  // Both are null for a till without a queue.
  private final OutageQueue queue;
  private final Forwarder forwarder;

  /** At most one thread, which keeps the work on the disk in order, and ends when idle. */
  private final Executor disk =
      new ThreadPoolExecutor(0, 1, 60, SECONDS, new LinkedBlockingQueue<>(), Gateway.DAEMONS);

  /** A source of tokens, which is asked before each request, on a background thread. */
  public interface Tokens {
    /** Returns a till's token that may sign for a user, who is null for a guest. */
    String tokenFor(String userId) throws IOException;
  }

  /** A listener that is told, on any thread, why a signature was not delivered. */
  public interface Listener {
    /** Takes a description that holds no ink. */
    void onProblem(String problem);
  }

  private Till(Builder options) {
    gateway = new Gateway(options.endpoint, options.tokens, options.language, options.tls);
    submissions = new Submissions(options.deviceModel);
    timeoutMs = options.timeoutMs;
    emptyMessage = options.emptyMessage;
    listener = options.listener;
    queue = options.queue;
    forwarder = queue == null ? null : new Forwarder(gateway, queue, this::report);
  }

  /** Starts to describe a till, given the gateway's address, without {@code /v1}, and a token. */
  public static Builder builder(String url, String token) {
    Objects.requireNonNull(token, "the token is null");
    return builder(url, userId -> token);
  }

  /** Starts to describe a till whose token is renewed while it runs. */
  public static Builder builder(String url, Tokens tokens) {
    return new Builder(url, tokens);
  }

  /** Sends a guest's signature, of which nothing is kept. */
  public Answer send(Signature signature) {
    return send(signature, null, null);
  }

  /** Sends a customer's signature. */
  public Answer send(Signature signature, String userId) {
    return send(signature, userId, null);
  }

  /**
   * Sends a signature, and blocks until its verdict or the time-out. No fault of the network or the
   * gateway makes this throw. Either id may be null. A customer's signature is in the queue, if
   * there is one, before it is sent.
   */
  public Answer send(Signature signature, String userId, String sessionId) {
    long beganNs = System.nanoTime();
    if (signature.isEmpty()) {
      return new Answer(Outcome.EMPTY, null, emptyMessage, null, null);
    }
    Submission submission = submissions.next(signature, userId, sessionId);
    if (submission == null) {
      String error = "This ink was already sent for another sale: clear the pad between customers";
      report(error);
      return new Answer(Outcome.UNSENT, null, null, null, error);
    }
    // A guest's signature is of no use later, as nothing of it is kept.
    Deposit deposit = queue == null || userId == null ? null : new Deposit(queue, disk, submission);
    if (deposit != null) {
      deposit.await(beganNs + MILLISECONDS.toNanos(timeoutMs / 2));
    }
    Reply reply = postWithRetries(submission, beganNs + MILLISECONDS.toNanos(timeoutMs));
    submissions.answered(submission.body, reply);
    String id = submission.id();
    if (deposit != null) {
      long deadlineNs = beganNs + MILLISECONDS.toNanos(Math.max(timeoutMs, LEAST_DISK_MS));
      if (reply.error != null && reply.kind != Kind.INVALID && reply.kind != Kind.FORBIDDEN) {
        String failure = deposit.keep(deadlineNs);
        forwarder.flushLater(reply.retryAfterMs);
        return failure == null
            ? undelivered(Outcome.QUEUED, id, reply.error)
            : undelivered(Outcome.UNSENT, id, reply.error + ". It could not be queued: " + failure);
      }
      deposit.withdraw(reply.error == null, deadlineNs);
    }
    if (reply.error != null) {
      return undelivered(Outcome.UNSENT, id, reply.error);
    }
    return delivered(id, reply);
  }

  private Answer delivered(String id, Reply reply) {
    flushSoon();
    if (reply.kind == Kind.STORED) {
      return new Answer(Outcome.PENDING, id, null, null, null);
    }
    Outcome decision = Outcome.valueOf(reply.field("decision").toUpperCase(Locale.ROOT));
    return new Answer(decision, id, reply.field("message"), reply.field("reason"), null);
  }

  /** Tries the queued signatures now, and blocks meanwhile. The till also does so by itself. */
  public void flush() {
    if (forwarder != null) {
      forwarder.flush();
    }
  }

  /** Stops sending in the background. The queue keeps what it holds. */
  @Override
  public void close() {
    if (forwarder != null) {
      forwarder.close();
    }
  }

  private void flushSoon() {
    if (forwarder != null) {
      forwarder.flushSoon();
    }
  }

  private Reply postWithRetries(Submission submission, long deadlineNs) {
    for (long backoffMs = FIRST_RETRY_MS; ; backoffMs *= 2) {
      Reply reply = gateway.post(submission, msUntil(deadlineNs));
      long waitMs = Math.max(reply.retryAfterMs, Forwarder.jittered(backoffMs));
      boolean mayPass = reply.kind == Kind.UNAVAILABLE || reply.kind == Kind.FAILED;
      if (!mayPass || waitMs >= msUntil(deadlineNs)) {
        return reply;
      }
      try {
        Thread.sleep(waitMs);
      } catch (InterruptedException interruption) {
        Thread.currentThread().interrupt();
        return reply;
      }
    }
  }

  /** Returns the milliseconds left, and at least 1, as a connection takes 0 for no limit. */
  private static int msUntil(long deadlineNs) {
    return (int) Math.max(1, NANOSECONDS.toMillis(deadlineNs - System.nanoTime()));
  }

  private Answer undelivered(Outcome outcome, String id, String error) {
    report("Signature " + id + " is " + outcome.name().toLowerCase(Locale.ROOT) + ". " + error);
    return new Answer(outcome, id, null, null, error);
  }

  /** Tells the listener of a problem. If it throws, the sale and the queue still go on. */
  private void report(String problem) {
    try {
      listener.onProblem(problem);
    } catch (RuntimeException failure) {
      LOG.log(Level.WARNING, problem, failure);
    }
  }

  /** A till's options. */
  public static final class Builder {
    private final URL endpoint;
    private final Tokens tokens;
    private int timeoutMs = 3000;
    private OutageQueue queue;
    private String language = Locale.getDefault().toLanguageTag();
    private String deviceModel;
    private String emptyMessage = "Please sign in the box.";
    private SSLSocketFactory tls;
    private Listener listener = LOG::warning;

    private Builder(String url, Tokens tokens) {
      if (url == null || !url.matches("(?i)https?://[^/].*")) {
        throw new IllegalArgumentException("the gateway's address must be http(s)://HOST");
      }
      try {
        endpoint = URI.create(url.replaceFirst("/+$", "") + "/v1/signatures").toURL();
      } catch (MalformedURLException failure) {
        throw new IllegalArgumentException("the gateway's address is malformed", failure);
      }
      this.tokens = Objects.requireNonNull(tokens, "the source of tokens is null");
    }

    /** Sets how long to wait for a verdict, retries included. The default is 3,000. */
    public Builder timeoutMs(int timeoutMs) {
      if (timeoutMs < 1) {
        throw new IllegalArgumentException("timeoutMs must be positive");
      }
      this.timeoutMs = timeoutMs;
      return this;
    }

    /** Sets where customers' signatures wait during an outage. Without it they are dropped. */
    public Builder queue(OutageQueue queue) {
      this.queue = queue;
      return this;
    }

    /** Sets the value of Accept-Language. The default is the default locale's. */
    public Builder language(String language) {
      this.language = language;
      return this;
    }

    /** Names the kind of device, for the operator's dashboards. */
    public Builder deviceModel(String deviceModel) {
      this.deviceModel = deviceModel;
      return this;
    }

    /** Sets what to tell a customer who presses Done on an empty pad. */
    public Builder emptyMessage(String emptyMessage) {
      this.emptyMessage = emptyMessage;
      return this;
    }

    /** Sets the source of TLS sockets, such as one that trusts the operator's own authority. */
    public Builder tls(SSLSocketFactory tls) {
      this.tls = tls;
      return this;
    }

    /** Sets who is told of problems. By default they are warnings of the logger "inkgate". */
    public Builder onProblem(Listener listener) {
      this.listener = listener;
      return this;
    }

    /** Opens the till, which starts to send whatever its queue holds. */
    public Till build() {
      Till till = new Till(this);
      till.flushSoon();
      return till;
    }
  }
}
