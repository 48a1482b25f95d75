package inkgate;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.concurrent.TimeUnit.SECONDS;

import com.google.gson.JsonObject;
import java.text.ParseException;
import java.text.SimpleDateFormat;
import java.util.Arrays;
import java.util.Date;
import java.util.List;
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
  private Object lastSheet;
  private List<String> lastSale;
  private String lastId;
  private int lastAttempt;
  private int guestAttempt;
  private long guestAskedAtNs;
  private String guestSessionId;

  Submissions(String deviceModel) {
    this.deviceModel = deviceModel;
  }

  /** Returns a signature's request, or null if any of its ink was just sent for another sale. */
  synchronized Submission next(Signature signature, String userId, String sessionId) {
    UUID digest = UUID.nameUUIDFromBytes(signature.toJson().getBytes(UTF_8));
    List<String> sale = Arrays.asList(userId, sessionId);
    boolean isSameInk = digest.equals(lastDigest);
    boolean isLeftOver = isSameInk || signature.sheet == lastSheet;
    lastSheet = signature.sheet;
    if (isLeftOver && !sale.equals(lastSale)) {
      return null;
    }
    lastSale = sale;
    // Done pressed twice must not look like a replayed capture, so the same ink keeps its id.
    if (!isSameInk) {
      // The gate counts a known customer's attempts, but keeps nothing about a guest.
      boolean isSameGuest =
          Objects.equals(sessionId, guestSessionId)
              && System.nanoTime() - guestAskedAtNs < GUEST_PATIENCE_NS;
      lastDigest = digest;
      lastId = UUID.randomUUID().toString();
      lastAttempt = isSameGuest ? guestAttempt + 1 : 1;
    }
    JsonObject body = signature.fields.deepCopy();
    put(body, "user_id", userId);
    put(body, "session_id", sessionId);
    put(body, "signature_id", lastId);
    put(body, "captured_at", iso().format(new Date(signature.written.wallMs)));
    put(body, "device_model", deviceModel);
    if (signature.pointer != Pointer.UNKNOWN) {
      put(body, "pointer", signature.pointer.name().toLowerCase(Locale.ROOT));
    }
    if (userId == null) {
      body.addProperty("attempt", lastAttempt);
    }
    return new Submission(body, signature.written, 0);
  }

  /** Notes whether a guest has been asked to sign again. */
  synchronized void answered(JsonObject body, Reply reply) {
    boolean isAskedAgain = body.has("attempt") && "reacquire".equals(reply.field("decision"));
    guestAttempt = isAskedAgain ? body.get("attempt").getAsInt() : 0;
    guestAskedAtNs = System.nanoTime();
    guestSessionId = Reply.text(body, "session_id");
    if ("empty".equals(reply.field("reason"))) {
      // A terminal gives the same data for every blank pad, which is nobody's ink.
      lastDigest = null;
    }
  }

  static long capturedAtMs(JsonObject body) throws ParseException {
    return iso().parse(String.valueOf(Reply.text(body, "captured_at"))).getTime();
  }

  private static void put(JsonObject body, String name, String valueOrNull) {
    if (valueOrNull != null) {
      body.addProperty(name, valueOrNull);
    }
  }

  private static SimpleDateFormat iso() {
    SimpleDateFormat iso = new SimpleDateFormat("yyyy-MM-dd'T'HH:mm:ss.SSS'Z'", Locale.US);
    iso.setTimeZone(TimeZone.getTimeZone("UTC"));
    return iso;
  }
}
