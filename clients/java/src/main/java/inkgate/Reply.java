package inkgate;

import com.google.gson.JsonElement;
import com.google.gson.JsonObject;
import com.google.gson.JsonParseException;
import com.google.gson.JsonParser;
import java.util.Arrays;

/** What one response to a posted signature means to a till. */
final class Reply {
  enum Kind {
    JUDGED,
    STORED,
    INVALID,
    UNAUTHORIZED,
    FORBIDDEN,
    FAILED,
    UNAVAILABLE
  }

  final Kind kind;

  /** Why the gateway does not have the signature, or null if it has. */
  final String error;

  final long retryAfterMs;
  private final JsonObject body;

  private Reply(Kind kind, JsonObject body, String error, long retryAfterMs) {
    this.kind = kind;
    this.body = body;
    this.error = error;
    this.retryAfterMs = retryAfterMs;
  }

  static Reply unavailable(String error) {
    return new Reply(Kind.UNAVAILABLE, new JsonObject(), error, 0);
  }

  /** Reads a response. A Wi-Fi login page can give any status, so the body is checked too. */
  static Reply read(int status, String text, long retryAfterMs, String signatureId) {
    JsonObject body = objectIn(text);
    if (signatureId.equals(text(body, "signature_id"))) {
      if (status == 202) {
        return new Reply(Kind.STORED, body, null, 0);
      }
      String decision = text(body, "decision");
      if (status == 200 && Arrays.asList("accept", "reacquire", "refer").contains(decision)) {
        return new Reply(Kind.JUDGED, body, null, 0);
      }
    }
    String cause = text(body, "error") == null ? null : text(body, "message");
    // Whoever finds the body too large will do so again.
    Kind kind = cause != null || status == 413 ? kindOf(status) : Kind.UNAVAILABLE;
    cause = cause != null ? cause : "the response is not the gateway's";
    return new Reply(kind, body, "HTTP " + status + ": " + cause, retryAfterMs);
  }

  /** Returns a field of the response, or null. */
  String field(String name) {
    return text(body, name);
  }

  private static Kind kindOf(int status) {
    switch (status) {
      case 400:
      case 409:
      case 413:
      case 415:
        return Kind.INVALID;
      case 401:
        return Kind.UNAUTHORIZED;
      case 403:
        return Kind.FORBIDDEN;
      case 500:
        return Kind.FAILED;
      default:
        return Kind.UNAVAILABLE;
    }
  }

  /** Returns the JSON object in a text, or an empty one if the text is anything else. */
  static JsonObject objectIn(String text) {
    try {
      JsonElement value = JsonParser.parseString(text);
      return value.isJsonObject() ? value.getAsJsonObject() : new JsonObject();
    } catch (JsonParseException notJson) {
      return new JsonObject();
    }
  }

  static String text(JsonObject object, String name) {
    JsonElement value = object.get(name);
    return value != null && value.isJsonPrimitive() ? value.getAsString() : null;
  }
}
