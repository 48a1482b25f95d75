package inkgate;

import com.google.gson.JsonArray;
import com.google.gson.JsonObject;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;

/** A whole signature, which never changes. Its {@code toString} shows no ink. */
public final class Signature {
  private static final int PEN_UP = 0xFFFF;

  /** The samples in the columns of the gateway's contract. */
  final JsonObject ink;

  final Pointer pointer;

  Signature(JsonObject ink, Pointer pointer) {
    this.ink = ink;
    this.pointer = pointer;
  }

  /** Reads one coordinate of a point, whose class may be one that Android lacks. */
  public interface Coordinate<P> {
    /** Returns the coordinate. */
    int of(P point);
  }

  /**
   * Reads a JavaPOS point array, as in {@code fromPointArray(points, p -> p.x, p -> p.y, 100)}. The
   * point (0xFFFF, 0xFFFF) or (-1, -1) lifts the pen, and a null array is an empty signature.
   *
   * @param sampleRateHz how many points the terminal records each second, as the array has no time
   */
  public static <P> Signature fromPointArray(
      P[] points, Coordinate<? super P> x, Coordinate<? super P> y, double sampleRateHz) {
    int[] pairs = new int[points == null ? 0 : 2 * points.length];
    for (int i = 0; i < pairs.length; i += 2) {
      pairs[i] = x.of(points[i / 2]);
      pairs[i + 1] = y.of(points[i / 2]);
    }
    return fromPairs(pairs, sampleRateHz);
  }

  /**
   * Reads a point array in its binary form, which has two unsigned 16-bit numbers for each point.
   *
   * @param order little-endian in the UnifiedPOS standard, and big-endian on some terminals
   */
  public static Signature fromPointArray(byte[] points, ByteOrder order, double sampleRateHz) {
    if (points.length % 4 != 0) {
      throw new IllegalArgumentException("truncated: a point array has 4 bytes for each point");
    }
    ByteBuffer numbers = ByteBuffer.wrap(points).order(order);
    int[] pairs = new int[points.length / 2];
    for (int i = 0; i < pairs.length; i++) {
      pairs[i] = numbers.getChar();
    }
    return fromPairs(pairs, sampleRateHz);
  }

  private static Signature fromPairs(int[] pairs, double sampleRateHz) {
    if (!(sampleRateHz >= 0.1 && sampleRateHz <= 100_000)) {
      throw new IllegalArgumentException("sampleRateHz must be from 0.1 to 100,000");
    }
    JsonObject ink = columns("x", "y", "stroke");
    ink.addProperty("sample_rate_hz", sampleRateHz);
    int stroke = -1;
    boolean wasDown = false;
    for (int i = 0; i < pairs.length; i += 2) {
      boolean isDown = (pairs[i] & PEN_UP) != PEN_UP || (pairs[i + 1] & PEN_UP) != PEN_UP;
      if (isDown) {
        stroke += wasDown ? 0 : 1;
        ink.getAsJsonArray("x").add(pairs[i]);
        ink.getAsJsonArray("y").add(pairs[i + 1]);
        ink.getAsJsonArray("stroke").add(stroke);
      }
      wasDown = isDown;
    }
    return new Signature(ink, Pointer.UNKNOWN);
  }

  static JsonObject columns(String... names) {
    JsonObject ink = new JsonObject();
    for (String name : names) {
      ink.add(name, new JsonArray());
    }
    return ink;
  }

  /** Returns whether there is no sample at all. */
  public boolean isEmpty() {
    return ink.getAsJsonArray("x").isEmpty();
  }

  /** Returns the samples as JSON, which {@code inkgate score} reads. */
  public String toJson() {
    return ink.toString();
  }
}
