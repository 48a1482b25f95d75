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
import java.nio.ByteOrder;
import java.nio.file.Files;
import java.nio.file.Paths;
import java.util.Base64;
import java.util.Locale;
import java.util.Random;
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

  @Test
  void pointsAreSplitAtLiftsAndHaveNoRate() {
    int[][] points = {{-1, -1}, {1, 2}, {65535, 3}, {65535, 65535}, {-1, -1}, {4, 65535}};
    Signature signature = Signature.fromPointArray(points, p -> p[0], p -> p[1]);
    assertEquals(
        JsonParser.parseString("{ink: {x: [1, 65535, 4], y: [2, 3, 65535], stroke: [0, 0, 1]}}"),
        signature.fields);
  }

  @Test
  void bytesOfEveryLengthAreSentAsBase64() {
    Random random = new Random(1);
    for (int length = 0; length < 200; length++) {
      byte[] bytes = new byte[length];
      random.nextBytes(bytes);
      String sent = Signature.fromBytes(bytes).fields.get("ink").getAsString();
      assertEquals(Base64.getEncoder().encodeToString(bytes), sent);
    }
  }

  @Test
  void whatIsStatedGoesBesideTheInkOfTheCopyAlone() {
    Signature plain = Signature.fromText("1");
    Signature stated = plain.format("csv").timeUnit("us").unitsPerMm(4).verticalAxis("up");
    assertEquals(JsonParser.parseString("{ink: '1'}"), plain.fields);
    assertEquals(
        JsonParser.parseString(
            "{ink: '1', format: csv, time_unit: us, units_per_mm: 4, y_axis: up}"),
        stated.fields);
    assertEquals(
        JsonParser.parseString(
            "{ink: 'AA==', format: point-array, byte_order: big, sample_rate_hz: 250}"),
        Signature.fromPointArray(new byte[1], ByteOrder.BIG_ENDIAN, 250).fields);
  }

  @Test
  void liftsAloneAndMissingDataAreEmpty() {
    for (Point[] points : new Point[][] {{new Point(-1, -1)}, null}) {
      assertTrue(Signature.fromPointArray(points, p -> p.x, p -> p.y).isEmpty());
    }
    assertTrue(Signature.fromBytes(null).isEmpty());
    assertTrue(Signature.fromText(" \r\n").isEmpty());
  }

  @Test
  void badInputIsRefusedWithItsCause() {
    assertRefused("sampleRateHz", () -> Signature.fromText("1").sampleRateHz(0));
    assertRefused("unitsPerMm", () -> Signature.fromText("1").unitsPerMm(Double.NaN));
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
