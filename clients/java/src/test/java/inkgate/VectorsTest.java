package inkgate;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import com.google.gson.JsonElement;
import com.google.gson.JsonObject;
import com.google.gson.JsonParser;
import inkgate.driver.Driver;
import java.awt.Point;
import java.io.IOException;
import java.io.Reader;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.file.Files;
import java.nio.file.Paths;
import java.util.Locale;
import java.util.function.Consumer;
import java.util.stream.Stream;
import org.junit.jupiter.api.DynamicTest;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.TestFactory;

class VectorsTest {
  @TestFactory
  Stream<DynamicTest> pointerSamplesGiveTheirInk() throws IOException {
    return forEach(
        "pointers",
        vector -> {
          Signature signature = Driver.record(vector.getAsJsonArray("events"));
          assertInk(vector, signature);
          JsonElement pointer = vector.get("pointer");
          assertEquals(
              pointer.isJsonNull() ? "unknown" : pointer.getAsString(),
              signature.pointer.name().toLowerCase(Locale.ROOT));
        });
  }

  @TestFactory
  Stream<DynamicTest> pointArraysGiveTheirInkAsBytesAndAsPoints() throws IOException {
    return forEach(
        "point-arrays",
        vector -> {
          String[] words = vector.get("hex").getAsString().split(" ");
          ByteBuffer bytes = ByteBuffer.allocate(4 * words.length);
          for (String word : words) {
            bytes.putInt(Integer.parseUnsignedInt(word, 16));
          }
          boolean isBig = vector.get("byte_order").getAsString().equals("big");
          bytes.order(isBig ? ByteOrder.BIG_ENDIAN : ByteOrder.LITTLE_ENDIAN);
          Point[] points = new Point[words.length];
          for (int i = 0; i < points.length; i++) {
            points[i] = new Point(bytes.getChar(4 * i), bytes.getChar(4 * i + 2));
          }
          double rate = vector.get("sample_rate_hz").getAsDouble();
          assertInk(vector, Signature.fromPointArray(bytes.array(), bytes.order(), rate));
          assertInk(vector, Signature.fromPointArray(points, p -> p.x, p -> p.y, rate));
        });
  }

  @Test
  void signedLiftsAndMissingArraysAreEmpty() {
    for (Point[] points : new Point[][] {{new Point(-1, -1)}, null}) {
      assertTrue(Signature.fromPointArray(points, p -> p.x, p -> p.y, 100).isEmpty());
    }
  }

  @Test
  void badInputIsRefusedWithItsCause() {
    ByteOrder order = ByteOrder.LITTLE_ENDIAN;
    assertRefused("truncated", () -> Signature.fromPointArray(new byte[5], order, 100));
    assertRefused("sampleRateHz", () -> Signature.fromPointArray(new byte[4], order, 0));
    assertRefused("finite", () -> new Recorder().down(1, Pointer.PEN, 0, Double.NaN, 0));
    assertRefused("address", () -> Till.builder("gate.example", "token"));
  }

  private static void assertRefused(String cause, Runnable call) {
    String message = assertThrows(IllegalArgumentException.class, call::run).getMessage();
    assertTrue(message.contains(cause), message);
  }

  private static void assertInk(JsonObject vector, Signature signature) {
    assertEquals(vector.get("ink"), JsonParser.parseString(signature.toJson()));
  }

  private static Stream<DynamicTest> forEach(String file, Consumer<JsonObject> check)
      throws IOException {
    try (Reader text = Files.newBufferedReader(Paths.get("../vectors", file + ".json"))) {
      return DynamicTest.stream(
          JsonParser.parseReader(text).getAsJsonArray().iterator(),
          vector -> vector.getAsJsonObject().get("name").getAsString(),
          vector -> check.accept(vector.getAsJsonObject()));
    }
  }
}
