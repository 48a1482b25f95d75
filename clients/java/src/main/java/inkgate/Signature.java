package inkgate;

import com.google.gson.JsonArray;
import com.google.gson.JsonElement;
import com.google.gson.JsonObject;
import com.google.gson.JsonPrimitive;
import java.nio.ByteOrder;

/**
 * A whole signature, which never changes. Make it as soon as the terminal hands over its data,
 * because its age counts from then. Its {@code toString} shows no ink.
 */
public final class Signature {
  private static final int PEN_UP = 0xFFFF;
  private static final String BASE64 =
      "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

  /** A request's {@code ink}, and the fields that say how to read it. */
  final JsonObject fields = new JsonObject();

  final Pointer pointer;
  final Moment written;

  /** The same object for all that a recorder gives until it is cleared. */
  final Object sheet;

  Signature(JsonElement ink, Pointer pointer, Moment written, Object sheet) {
    fields.add("ink", ink);
    this.pointer = pointer;
    this.written = written;
    this.sheet = sheet;
  }

  private Signature(JsonElement ink) {
    this(ink, Pointer.UNKNOWN, Moment.now(), new Object());
  }

  /** Reads one coordinate of a point, whose class may be one that Android lacks. */
  public interface Coordinate<P> {
    /** Returns the coordinate. */
    int of(P point);
  }

  /** Takes a terminal's text as it comes, for the gateway to read. Null is an empty signature. */
  public static Signature fromText(String text) {
    return new Signature(new JsonPrimitive(text == null ? "" : text));
  }

  /** Takes a terminal's bytes as they come, for the gateway to read. Null is an empty signature. */
  public static Signature fromBytes(byte[] bytes) {
    return fromText(bytes == null ? null : base64(bytes));
  }

  /**
   * Takes a JavaPOS point array, as in {@code fromPointArray(points, p -> p.x, p -> p.y)}. The
   * point (0xFFFF, 0xFFFF) or (-1, -1) lifts the pen, and a null array is an empty signature.
   */
  public static <P> Signature fromPointArray(
      P[] points, Coordinate<? super P> x, Coordinate<? super P> y) {
    JsonObject ink = columns("x", "y", "stroke");
    int stroke = -1;
    boolean wasDown = false;
    for (int i = 0; points != null && i < points.length; i++) {
      boolean isDown = (x.of(points[i]) & y.of(points[i]) & PEN_UP) != PEN_UP;
      if (isDown) {
        stroke += wasDown ? 0 : 1;
        ink.getAsJsonArray("x").add(x.of(points[i]));
        ink.getAsJsonArray("y").add(y.of(points[i]));
        ink.getAsJsonArray("stroke").add(stroke);
      }
      wasDown = isDown;
    }
    return new Signature(ink);
  }

  /** Takes the points of a pad that samples on a clock. See {@link #sampleRateHz}. */
  public static <P> Signature fromPointArray(
      P[] points, Coordinate<? super P> x, Coordinate<? super P> y, double sampleRateHz) {
    return fromPointArray(points, x, y).sampleRateHz(sampleRateHz);
  }

  /** Takes the bytes of a pad that samples on a clock. See {@link #sampleRateHz}. */
  public static Signature fromPointArray(byte[] points, ByteOrder order, double sampleRateHz) {
    return fromBytes(points).format("point-array").byteOrder(order).sampleRateHz(sampleRateHz);
  }

  /** Returns a copy that names its format, such as "point-array". By default it is detected. */
  public Signature format(String format) {
    return with("format", new JsonPrimitive(format));
  }

  /** Returns a copy that states a point array's byte order. By default it is detected. */
  public Signature byteOrder(ByteOrder order) {
    return with("byte_order", new JsonPrimitive(order == ByteOrder.BIG_ENDIAN ? "big" : "little"));
  }

  /** Returns a copy whose times are in "s", "ms", "us" or "ns". The default is "ms". */
  public Signature timeUnit(String unit) {
    return with("time_unit", new JsonPrimitive(unit));
  }

  /**
   * Returns a copy with the rate of a device that samples on a clock. Give only a rate that its
   * maker states: ink without one is judged by its form, and a guess helps forgers.
   */
  public Signature sampleRateHz(double rate) {
    if (!(rate >= 0.1 && rate <= 100_000)) {
      throw new IllegalArgumentException("sampleRateHz must be from 0.1 to 100,000");
    }
    return with("sample_rate_hz", new JsonPrimitive(rate));
  }

  /** Returns a copy that states the pad's resolution. */
  public Signature unitsPerMm(double units) {
    if (!(units > 0 && units < Double.POSITIVE_INFINITY)) {
      throw new IllegalArgumentException("unitsPerMm must be positive and finite");
    }
    return with("units_per_mm", new JsonPrimitive(units));
  }

  /** Returns a copy in which y grows "up" or "down", in place of its format's direction. */
  public Signature verticalAxis(String direction) {
    return with("y_axis", new JsonPrimitive(direction));
  }

  /** Returns whether there is no data at all. Only the gateway can tell that of other data. */
  public boolean isEmpty() {
    JsonElement ink = fields.get("ink");
    return ink.isJsonObject()
        ? ink.getAsJsonObject().getAsJsonArray("x").isEmpty()
        : ink.getAsString().trim().isEmpty();
  }

  /** Returns the request's {@code ink}. {@code inkgate score} reads that of points or samples. */
  public String toJson() {
    return fields.get("ink").toString();
  }

  static JsonObject columns(String... names) {
    JsonObject ink = new JsonObject();
    for (String name : names) {
      ink.add(name, new JsonArray());
    }
    return ink;
  }

  private Signature with(String name, JsonElement value) {
    Signature copy = new Signature(null, pointer, written, sheet);
    copy.fields.asMap().putAll(fields.asMap());
    copy.fields.add(name, value);
    return copy;
  }

  /** Encodes bytes, since Android has had Java's own encoder only from version 8. */
  private static String base64(byte[] bytes) {
    StringBuilder text = new StringBuilder();
    for (int start = 0; start < bytes.length; start += 3) {
      int count = Math.min(3, bytes.length - start);
      int bits = 0;
      for (int i = 0; i < count; i++) {
        bits |= (bytes[start + i] & 0xFF) << (16 - 8 * i);
      }
      for (int i = 0; i < 4; i++) {
        text.append(i <= count ? BASE64.charAt((bits >> (18 - 6 * i)) & 0x3F) : '=');
      }
    }
    return text.toString();
  }
}
