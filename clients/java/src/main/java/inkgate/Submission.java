package inkgate;

import static java.util.concurrent.TimeUnit.DAYS;

import com.google.gson.JsonObject;

/** A request's body, less the signature's age, which is worked out at each sending. */
final class Submission {
  /** The gateway takes no greater age. */
  private static final long MAX_AGE_MS = DAYS.toMillis(100 * 365);

  final JsonObject body;

  /** The end of writing, as a moment of this boot. */
  final Moment written;

  private final long doubtMs;

  /** Takes a signature that was written at the moment given, or up to {@code doubtMs} before. */
  Submission(JsonObject body, Moment written, long doubtMs) {
    this.body = body;
    this.written = written;
    this.doubtMs = Math.min(doubtMs, MAX_AGE_MS);
  }

  String id() {
    return Reply.text(body, "signature_id");
  }

  String userId() {
    return Reply.text(body, "user_id");
  }

  /** Returns the text to send now. Its age errs towards older, so that an erasure wins. */
  String toJsonNow() {
    long ageMs = Math.max(written.wallAgeMs(), written.steadyAgeMs()) + doubtMs;
    JsonObject aged = body.deepCopy();
    aged.addProperty("age_ms", Math.min(ageMs, MAX_AGE_MS));
    return aged.toString();
  }
}
