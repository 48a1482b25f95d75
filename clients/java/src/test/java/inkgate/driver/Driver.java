package inkgate.driver;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.google.gson.Gson;
import com.google.gson.JsonArray;
import com.google.gson.JsonElement;
import com.google.gson.JsonObject;
import com.google.gson.JsonParser;
import inkgate.Answer;
import inkgate.OutageQueue;
import inkgate.Pointer;
import inkgate.Recorder;
import inkgate.Signature;
import inkgate.Till;
import java.io.BufferedReader;
import java.io.File;
import java.io.FileInputStream;
import java.io.InputStream;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.security.KeyStore;
import java.security.cert.CertificateFactory;
import java.util.Base64;
import java.util.List;
import java.util.Locale;
import java.util.concurrent.CopyOnWriteArrayList;
import javax.net.ssl.SSLContext;
import javax.net.ssl.SSLSocketFactory;
import javax.net.ssl.TrustManagerFactory;

/**
 * A till that the tests in tests/clients steer through its public interface. It reads a call from
 * each line of its input, and prints the result, both as JSON.
 */
public final class Driver {
  private Till till;
  private OutageQueue queue;
  private List<String> problems;
  private volatile String token;

  /** Answers calls until the input ends. */
  public static void main(String[] arguments) throws Exception {
    Driver driver = new Driver();
    BufferedReader calls = new BufferedReader(new InputStreamReader(System.in, UTF_8));
    PrintStream results = new PrintStream(System.out, true, UTF_8.name());
    for (String line; (line = calls.readLine()) != null; ) {
      Object result = driver.call(JsonParser.parseString(line).getAsJsonObject());
      results.println(result instanceof JsonObject ? result : new Gson().toJson(result));
    }
  }

  /** Plays pointer events, as the test vectors give them, to a recorder. */
  public static Signature record(JsonArray events) {
    Recorder recorder = new Recorder();
    for (JsonElement element : events) {
      JsonObject event = element.getAsJsonObject();
      int id = event.get("id").getAsInt();
      double t = number(event, "t");
      double x = number(event, "x");
      double y = number(event, "y");
      switch (text(event, "type")) {
        case "down":
          Pointer pointer = Pointer.valueOf(text(event, "pointer").toUpperCase(Locale.ROOT));
          recorder.down(id, pointer, t, x, y, number(event, "pressure"));
          break;
        case "move":
          recorder.move(id, t, x, y, number(event, "pressure"));
          break;
        case "up":
          recorder.up(id, t);
          break;
        default:
          recorder.cancel(id, t);
      }
    }
    return recorder.signature();
  }

  private Object call(JsonObject call) throws Exception {
    switch (text(call, "call")) {
      case "open":
        open(call);
        return null;
      case "send":
        return describe(till.send(signature(call), text(call, "userId"), text(call, "sessionId")));
      case "renew":
        token = text(call, "token");
        return null;
      case "flush":
        till.flush();
        return null;
      case "size":
        return queue.size();
      case "problems":
        return problems;
      default:
        till.close();
        return null;
    }
  }

  private static Signature signature(JsonObject call) {
    if (call.has("events")) {
      return record(call.getAsJsonArray("events"));
    }
    Signature signature =
        call.has("text")
            ? Signature.fromText(text(call, "text"))
            : Signature.fromBytes(Base64.getDecoder().decode(text(call, "bytes")));
    return call.has("format") ? signature.format(text(call, "format")) : signature;
  }

  private void open(JsonObject options) throws Exception {
    token = text(options, "token");
    problems = new CopyOnWriteArrayList<>();
    queue =
        new OutageQueue(
            new File(text(options, "queue")),
            options.get("maxSignatures").getAsInt(),
            options.get("maxAgeMs").getAsLong());
    till =
        Till.builder(text(options, "url"), userId -> token)
            .timeoutMs(options.get("timeoutMs").getAsInt())
            .language(text(options, "language"))
            .deviceModel(text(options, "deviceModel"))
            .tls(options.has("authority") ? trusting(text(options, "authority")) : null)
            .queue(queue)
            .onProblem(problems::add)
            .build();
  }

  private static SSLSocketFactory trusting(String pemFile) throws Exception {
    KeyStore store = KeyStore.getInstance(KeyStore.getDefaultType());
    store.load(null);
    try (InputStream pem = new FileInputStream(pemFile)) {
      store.setCertificateEntry(
          "ca", CertificateFactory.getInstance("X.509").generateCertificate(pem));
    }
    TrustManagerFactory trust = TrustManagerFactory.getInstance("PKIX");
    trust.init(store);
    SSLContext context = SSLContext.getInstance("TLS");
    context.init(null, trust.getTrustManagers(), null);
    return context.getSocketFactory();
  }

  private static JsonObject describe(Answer answer) {
    JsonObject fields = new JsonObject();
    fields.addProperty("outcome", answer.outcome().name().toLowerCase(Locale.ROOT));
    fields.addProperty("askAgain", answer.askAgain());
    fields.addProperty("message", answer.message());
    fields.addProperty("reason", answer.reason());
    fields.addProperty("signatureId", answer.signatureId());
    fields.addProperty("error", answer.error());
    return fields;
  }

  private static String text(JsonObject object, String name) {
    return object.has(name) ? object.get(name).getAsString() : null;
  }

  private static double number(JsonObject object, String name) {
    return object.has(name) ? object.get(name).getAsDouble() : Double.NaN;
  }
}
