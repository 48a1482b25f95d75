package inkgate;

import static java.util.concurrent.TimeUnit.NANOSECONDS;

import com.google.gson.JsonObject;
import java.io.FileInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.util.UUID;

/**
 * A moment by both of a till's clocks, since neither will do alone. The wall clock can be set, and
 * the steady clock stands still while the device sleeps, and starts afresh when it boots.
 */
final class Moment {
  private static final String THIS_BOOT = bootId();

  final long wallMs;
  private final long steadyMs;
  private final String boot;

  private Moment(long wallMs, long steadyMs, String boot) {
    this.wallMs = wallMs;
    this.steadyMs = steadyMs;
    this.boot = boot;
  }

  static Moment now() {
    return ago(0);
  }

  static Moment ago(long ageMs) {
    return new Moment(System.currentTimeMillis() - ageMs, steadyNowMs() - ageMs, THIS_BOOT);
  }

  /** Returns a moment of which only the wall clock's reading is known. */
  static Moment atWallClock(long wallMs) {
    return new Moment(wallMs, 0, "");
  }

  static Moment fromJson(JsonObject json) {
    return new Moment(
        Long.parseLong(Reply.text(json, "wall_ms")),
        Long.parseLong(Reply.text(json, "steady_ms")),
        Reply.text(json, "boot"));
  }

  JsonObject toJson() {
    JsonObject json = new JsonObject();
    json.addProperty("wall_ms", wallMs);
    json.addProperty("steady_ms", steadyMs);
    json.addProperty("boot", boot);
    return json;
  }

  /** Returns whether the steady clock has run on since, without which its reading means nothing. */
  boolean isOfThisBoot() {
    return THIS_BOOT.equals(boot) && steadyAgeMs() >= 0;
  }

  long wallAgeMs() {
    return System.currentTimeMillis() - wallMs;
  }

  /** Returns the time that has certainly passed. */
  long steadyAgeMs() {
    return steadyNowMs() - steadyMs;
  }

  private static long steadyNowMs() {
    return NANOSECONDS.toMillis(System.nanoTime());
  }

  /** Names the steady clock's origin. On Linux all the processes of one boot share it. */
  private static String bootId() {
    try (InputStream id = new FileInputStream("/proc/sys/kernel/random/boot_id")) {
      return Gateway.readText(id, 64).trim();
    } catch (IOException | SecurityException notLinux) {
      return UUID.randomUUID().toString();
    }
  }
}
