package inkgate;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.concurrent.TimeUnit.MILLISECONDS;

import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.net.HttpURLConnection;
import java.net.URL;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.ThreadFactory;
import java.util.concurrent.TimeoutException;
import javax.net.ssl.HttpsURLConnection;
import javax.net.ssl.SSLSocketFactory;

/** Posts signatures to the gateway, one try at a time. */
final class Gateway {
  /** Makes daemon threads, so that a till never keeps its program alive. */
  static final ThreadFactory DAEMONS =
      work -> {
        Thread thread = new Thread(work, "inkgate");
        thread.setDaemon(true);
        return thread;
      };

  private static final int MAX_RESPONSE_BYTES = 64 * 1024;

  /** Runs posts apart, as a connection's time-outs miss the look-up, upload and a slow body. */
  private static final ExecutorService REQUESTS = Executors.newCachedThreadPool(DAEMONS);

  private final URL endpoint;
  private final Till.Tokens tokens;
  private final String language;
  private final SSLSocketFactory tls;

  Gateway(URL endpoint, Till.Tokens tokens, String language, SSLSocketFactory tls) {
    this.endpoint = endpoint;
    this.tokens = tokens;
    this.language = language;
    this.tls = tls;
  }

  /** Posts once, and returns within the time given, even if the token is late. */
  Reply post(Submission submission, int timeoutMs) {
    Future<Reply> reply = REQUESTS.submit(() -> exchange(submission, timeoutMs));
    try {
      return reply.get(timeoutMs, MILLISECONDS);
    } catch (TimeoutException late) {
      return Reply.unavailable("The gateway did not answer in time");
    } catch (ExecutionException failure) {
      return Reply.unavailable("The gateway could not be reached: " + failure.getCause());
    } catch (InterruptedException interruption) {
      Thread.currentThread().interrupt();
      return Reply.unavailable("The till was interrupted");
    } finally {
      reply.cancel(true);
    }
  }

  private Reply exchange(Submission submission, int timeoutMs) throws IOException {
    HttpURLConnection connection = (HttpURLConnection) endpoint.openConnection();
    if (tls != null && connection instanceof HttpsURLConnection) {
      ((HttpsURLConnection) connection).setSSLSocketFactory(tls);
    }
    connection.setConnectTimeout(timeoutMs);
    connection.setReadTimeout(timeoutMs);
    // Ink goes only where the till sent it.
    connection.setInstanceFollowRedirects(false);
    connection.setDoOutput(true);
    // A token that was read from a file ends with a line break.
    String token = tokens.tokenFor(submission.userId()).trim();
    if (!token.matches("[!-~]+")) {
      // The connection's own error would quote the token.
      throw new IOException("the token is empty, or has a character that no token has");
    }
    connection.setRequestProperty("Authorization", "Bearer " + token);
    connection.setRequestProperty("Content-Type", "application/json");
    connection.setRequestProperty("Accept-Language", language);
    try (OutputStream request = connection.getOutputStream()) {
      request.write(submission.toJsonNow().getBytes(UTF_8));
    }
    int status = connection.getResponseCode();
    try (InputStream body =
        status < 400 ? connection.getInputStream() : connection.getErrorStream()) {
      return Reply.read(
          status,
          body == null ? "" : readText(body, MAX_RESPONSE_BYTES),
          1000L * connection.getHeaderFieldInt("Retry-After", 0),
          submission.id());
    }
  }

  /** Reads a stream to its end, or to about the limit. Older Android has no call for this. */
  static String readText(InputStream stream, int maxBytes) throws IOException {
    ByteArrayOutputStream bytes = new ByteArrayOutputStream();
    byte[] buffer = new byte[8192];
    for (int count; bytes.size() < maxBytes && (count = stream.read(buffer)) >= 0; ) {
      bytes.write(buffer, 0, count);
    }
    return bytes.toString(UTF_8.name());
  }
}
