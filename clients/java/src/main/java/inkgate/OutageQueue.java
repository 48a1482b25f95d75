package inkgate;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.google.gson.JsonElement;
import com.google.gson.JsonObject;
import java.io.File;
import java.io.FileInputStream;
import java.io.FileOutputStream;
import java.io.IOException;
import java.io.InputStream;
import java.text.ParseException;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Locale;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.TimeUnit;
import java.util.regex.Pattern;

/**
 * A bounded folder of signatures that wait for the end of an outage. Give it to one {@link Till},
 * which fills it and sends what it holds.
 */
public final class OutageQueue {
  /** A name holds the place in the queue, the signature's id and the stored format's version. */
  private static final String NAME = "%013d-%s.v2.json";

  private static final Pattern WHOLE = Pattern.compile("\\d{13}-[0-9a-f-]+\\.v[12]\\.json");
  private static final Pattern PARTIAL = Pattern.compile(WHOLE.pattern() + "\\.part");

  private final File folder;
  private final int maxSignatures;
  private final long maxAgeMs;
  private final Moment opened = Moment.now();

  /** The id of each signature that a call of {@code send} is still trying. */
  private final List<String> reserved = new CopyOnWriteArrayList<>();

  /** Opens a queue that holds up to 1,000 signatures for up to seven days. */
  public OutageQueue(File folder) throws IOException {
    this(folder, 1000, TimeUnit.DAYS.toMillis(7));
  }

  /** Opens a queue that takes no more when full, and deletes older signatures unsent. */
  public OutageQueue(File folder, int maxSignatures, long maxAgeMs) throws IOException {
    if (maxSignatures < 1 || maxAgeMs < 1) {
      throw new IllegalArgumentException("maxSignatures and maxAgeMs must be positive");
    }
    this.folder = folder;
    this.maxSignatures = maxSignatures;
    this.maxAgeMs = maxAgeMs;
    if (folder.mkdirs()) {
      keepPrivate(folder);
    }
    for (File leftByCrash : list(PARTIAL)) {
      delete(leftByCrash);
    }
  }

  /** Returns the number of signatures that wait. */
  public int size() throws IOException {
    return waiting().size();
  }

  /** Deletes every signature unsent. */
  public synchronized void clear() throws IOException {
    for (File file : files()) {
      delete(file);
    }
  }

  /** Stores a signature, or returns false if it is here. A crash leaves all of it or none. */
  synchronized boolean add(Submission submission) throws IOException {
    String id = submission.id();
    File[] files = files();
    for (File file : files) {
      if (idOf(file).equals(id)) {
        return false;
      }
    }
    if (files.length >= maxSignatures) {
      throw new IOException("the queue is full, with " + maxSignatures + " signatures");
    }
    // The order must not depend on the till's clock.
    long place = files.length == 0 ? 0 : numberOf(files[files.length - 1]) + 1;
    JsonObject stored = submission.body.deepCopy();
    stored.add("written", submission.written.toJson());
    File whole = new File(folder, String.format(Locale.ROOT, NAME, place, id));
    File partial = new File(whole.getPath() + ".part");
    try {
      if (partial.createNewFile()) {
        keepPrivate(partial);
      }
      try (FileOutputStream stream = new FileOutputStream(partial)) {
        stream.write(stored.toString().getBytes(UTF_8));
        stream.getFD().sync();
      }
      if (!partial.renameTo(whole)) {
        throw new IOException("could not rename " + partial);
      }
      return true;
    } finally {
      delete(partial);
    }
  }

  void remove(String id) throws IOException {
    for (File file : files()) {
      if (idOf(file).equals(id)) {
        delete(file);
      }
    }
  }

  /** Hides a signature from those that wait, as a queued copy's verdict would have no message. */
  void reserve(String id) {
    reserved.add(id);
  }

  void release(String id) {
    reserved.remove(id);
  }

  /** Returns the files of the signatures that wait, oldest first. */
  List<File> waiting() throws IOException {
    List<File> waiting = new ArrayList<>();
    for (File file : files()) {
      if (!reserved.contains(idOf(file))) {
        waiting.add(file);
      }
    }
    return waiting;
  }

  static String idOf(File file) {
    return file.getName().substring(14, file.getName().indexOf('.'));
  }

  /** Goes by the steady clock, so that a wall clock that leaps ahead deletes nothing. */
  boolean isExpired(Submission submission) {
    return submission.written.steadyAgeMs() > maxAgeMs;
  }

  /** Returns a file's signature, or null if the file is damaged or gone. */
  Submission read(File file) throws IOException {
    try (InputStream stream = new FileInputStream(file)) {
      JsonObject body = Reply.objectIn(Gateway.readText(stream, Integer.MAX_VALUE));
      if (!idOf(file).equals(Reply.text(body, "signature_id"))) {
        return null;
      }
      if (file.getName().endsWith(".v1.json")) {
        return dated(body, Moment.atWallClock(Submissions.capturedAtMs(body)));
      }
      JsonElement written = body.remove("written");
      boolean isDated = written instanceof JsonObject;
      return isDated ? dated(body, Moment.fromJson((JsonObject) written)) : null;
    } catch (ParseException | NumberFormatException damaged) {
      return null;
    } catch (IOException failure) {
      if (file.exists()) {
        throw failure;
      }
      return null;
    }
  }

  /** Places a stored signature in this boot's time. */
  private Submission dated(JsonObject body, Moment written) {
    if (written.isOfThisBoot()) {
      return new Submission(body, written, 0);
    }
    // It was written before the queue was opened. A wall clock that denies this was set back by an
    // unknown amount, so the signature is taken to be as old as the queue allows.
    long leastAgeMs = opened.steadyAgeMs();
    long ageMs = written.wallAgeMs();
    return ageMs >= leastAgeMs
        ? new Submission(body, Moment.ago(ageMs), 0)
        : new Submission(body, Moment.ago(leastAgeMs), maxAgeMs);
  }

  void delete(File file) throws IOException {
    if (!file.delete() && file.exists()) {
      throw new IOException("could not delete " + file);
    }
  }

  private static long numberOf(File file) {
    return Long.parseLong(file.getName().substring(0, 13));
  }

  private File[] files() throws IOException {
    return list(WHOLE);
  }

  private File[] list(Pattern names) throws IOException {
    File[] files = folder.listFiles((parent, name) -> names.matcher(name).matches());
    if (files == null) {
      throw new IOException(folder + " is not a folder that can be read");
    }
    Arrays.sort(files);
    return files;
  }

  /** Lets only the owner read, where the file system has such permissions. */
  private static void keepPrivate(File file) {
    file.setReadable(false, false);
    file.setReadable(true, true);
  }
}
