package inkgate;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.concurrent.TimeUnit.SECONDS;

import com.google.gson.JsonObject;
import java.text.SimpleDateFormat;
import java.util.Date;
import java.util.Locale;
import java.util.Objects;
import java.util.TimeZone;
import java.util.UUID;

/** Writes the bodies of a till's requests, with their ids and guests' attempt numbers. */
final class Submissions {
  /** A guest who signs this long after a request to sign again is taken for a new one. */
  private static final long GUEST_PATIENCE_NS = SECONDS.toNanos(60);

  private final String deviceModel;
  private UUID lastDigest;
  private String lastId;
  private int lastAttempt;
  private int guestAttempt;
  private long guestAskedAtNs;
  private String guestSessionId;

  Submissions(String deviceModel) {
    this.deviceModel = deviceModel;
  }

  synchronized JsonObject next(Signature signature, String userId, String sessionId) {
    JsonObject body = new JsonObject();
    body.add("ink", signature.ink);
    put(body, "user_id", userId);
    put(body, "session_id", sessionId);
    // Done pressed twice must not look like a replayed capture, so the same ink keeps its id.
    UUID digest = UUID.nameUUIDFromBytes(body.toString().getBytes(UTF_8));
    if (!digest.equals(lastDigest)) {
      // The gate counts a known customer's attempts, but keeps nothing about a guest.
      boolean isSameGuest =
          Objects.equals(sessionId, guestSessionId)
              && System.nanoTime() - guestAskedAtNs < GUEST_PATIENCE_NS;
      lastDigest = digest;
      lastId = UUID.randomUUID().toString();
      lastAttempt = isSameGuest ? guestAttempt + 1 : 1;
    }
    put(body, "signature_id", lastId);
    put(body, "captured_at", now());
    put(body, "device_model", deviceModel);
    if (signature.pointer != Pointer.UNKNOWN) {
      put(body, "pointer", signature.pointer.name().toLowerCase(Locale.ROOT));
    }
    if (userId == null) {
      body.addProperty("attempt", lastAttempt);
    }
    return body;
  }

  /** Notes whether a guest has been asked to sign again. */
  synchronized void answered(JsonObject body, Reply reply) {
    boolean isAskedAgain = body.has("attempt") && "reacquire".equals(reply.field("decision"));
    guestAttempt = isAskedAgain ? body.get("attempt").getAsInt() : 0;
    guestAskedAtNs = System.nanoTime();
    guestSessionId = Reply.text(body, "session_id");
  }

  private static void put(JsonObject body, String name, String valueOrNull) {
    if (valueOrNull != null) {
      body.addProperty(name, valueOrNull);
    }
  }

  private static String now() {
    SimpleDateFormat iso = new SimpleDateFormat("yyyy-MM-dd'T'HH:mm:ss.SSS'Z'", Locale.US);
    iso.setTimeZone(TimeZone.getTimeZone("UTC"));
    return iso.format(new Date());
  }
}
