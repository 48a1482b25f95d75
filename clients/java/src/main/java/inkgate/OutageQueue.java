package inkgate;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.google.gson.JsonObject;
import java.io.File;
import java.io.FileInputStream;
import java.io.FileOutputStream;
import java.io.IOException;
import java.io.InputStream;
import java.util.Arrays;
import java.util.Locale;
import java.util.concurrent.TimeUnit;
import java.util.regex.Pattern;

/**
 * A bounded folder of signatures that wait for the end of an outage. Give it to one {@link Till},
 * which fills it and sends what it holds.
 */
public final class OutageQueue {
  /** A name holds the time of queueing, the signature's id and the stored format's version. */
  private static final String NAME = "%013d-%s.v1.json";

  private static final Pattern WHOLE = Pattern.compile("\\d{13}-[0-9a-f-]+\\.v1\\.json");
  private static final Pattern PARTIAL = Pattern.compile(WHOLE.pattern() + "\\.part");

  private final File folder;
  private final int maxSignatures;
  private final long maxAgeMs;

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
    return files().length;
  }

  /** Deletes every signature unsent. */
  public synchronized void clear() throws IOException {
    for (File file : files()) {
      delete(file);
    }
  }

  /** Stores a signature unless it is here already. A crash leaves all of it or none. */
  synchronized void add(JsonObject submission) throws IOException {
    String id = Reply.text(submission, "signature_id");
    File[] files = files();
    for (File file : files) {
      if (idOf(file).equals(id)) {
        return;
      }
    }
    if (files.length >= maxSignatures) {
      throw new IOException("the queue is full, with " + maxSignatures + " signatures");
    }
    File whole = new File(folder, String.format(Locale.ROOT, NAME, System.currentTimeMillis(), id));
    File partial = new File(whole.getPath() + ".part");
    try {
      if (partial.createNewFile()) {
        keepPrivate(partial);
      }
      try (FileOutputStream stream = new FileOutputStream(partial)) {
        stream.write(submission.toString().getBytes(UTF_8));
        stream.getFD().sync();
      }
      if (!partial.renameTo(whole)) {
        throw new IOException("could not rename " + partial);
      }
    } finally {
      delete(partial);
    }
  }

  /** Returns the files of the signatures that wait, oldest first. */
  File[] files() throws IOException {
    return list(WHOLE);
  }

  static String idOf(File file) {
    return file.getName().substring(14, file.getName().indexOf('.'));
  }

  boolean isExpired(File file) {
    return System.currentTimeMillis() - Long.parseLong(file.getName().substring(0, 13)) > maxAgeMs;
  }

  /** Returns a file's signature, or null if the file is damaged. */
  JsonObject read(File file) throws IOException {
    try (InputStream stream = new FileInputStream(file)) {
      JsonObject submission = Reply.objectIn(Gateway.readText(stream, Integer.MAX_VALUE));
      return idOf(file).equals(Reply.text(submission, "signature_id")) ? submission : null;
    }
  }

  void delete(File file) throws IOException {
    if (!file.delete() && file.exists()) {
      throw new IOException("could not delete " + file);
    }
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
