package inkgate;

import com.google.gson.JsonObject;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/**
 * Builds a signature from pointer samples, and tells the writing from a resting finger or palm.
 *
 * <p>Times are milliseconds from any origin. Positions are density-independent pixels, of which
 * there are about six in a millimetre, and y grows downwards. Use a recorder from one thread.
 */
public final class Recorder {
  /** A contact has moved once it is this far from where it last moved to. Less is a tremor. */
  private static final double STEP_PX = 10;

  /** A finger that lifts later than this without having moved was resting, not making a dot. */
  private static final double LONGEST_DOT_MS = 500;

  private final List<Contact> contacts = new ArrayList<>();
  private final Map<Integer, Contact> down = new HashMap<>();
  private Object sheet = new Object();

  /** Records that a pointer has touched down. */
  public void down(int pointerId, Pointer pointer, double timeMs, double x, double y) {
    down(pointerId, pointer, timeMs, x, y, Double.NaN);
  }

  /** Records that a pointer has touched down. Only a pen's pressure is sent. */
  public void down(
      int pointerId, Pointer pointer, double timeMs, double x, double y, double pressure) {
    Contact contact = new Contact(pointer, new Sample(timeMs, x, y, pressure));
    // The pointer's last lift may never have been reported.
    up(pointerId, timeMs);
    contacts.add(contact);
    down.put(pointerId, contact);
  }

  /** Records a sample of a pointer. One that is not down, such as a hovering pen, is ignored. */
  public void move(int pointerId, double timeMs, double x, double y) {
    move(pointerId, timeMs, x, y, Double.NaN);
  }

  /** Records a sample of a pointer, with its pressure. */
  public void move(int pointerId, double timeMs, double x, double y, double pressure) {
    Contact contact = down.get(pointerId);
    if (contact != null) {
      contact.add(new Sample(timeMs, x, y, pressure));
    }
  }

  /** Records that a pointer has lifted. */
  public void up(int pointerId, double timeMs) {
    Contact contact = down.remove(pointerId);
    if (contact != null) {
      contact.endMs = timeMs;
    }
  }

  /** Ends a contact that the system took away, as for a gesture. What was written stays. */
  public void cancel(int pointerId, double timeMs) {
    Contact contact = down.get(pointerId);
    up(pointerId, timeMs);
    if (contact != null && contact.travelPx == 0) {
      contacts.remove(contact);
    }
  }

  /** Ends a contact that the system says was not meant, and drops all that it wrote. */
  public void discard(int pointerId) {
    contacts.remove(down.remove(pointerId));
  }

  /** Forgets all samples. Until then, a till takes them for the sale that first sent them. */
  public void clear() {
    contacts.clear();
    down.clear();
    sheet = new Object();
  }

  /** Returns the writing so far, timed from its first sample. */
  public Signature signature() {
    List<Contact> pens = new ArrayList<>();
    List<Contact> others = new ArrayList<>();
    for (Contact contact : contacts) {
      if (contact.pointer == Pointer.PEN) {
        pens.add(contact);
      } else if (!contact.isResting()) {
        others.add(contact);
      }
    }
    List<Contact> strokes = longestWriting(pens.isEmpty() ? others : pens);
    JsonObject ink = Signature.columns("t", "x", "y", "stroke", "pressure");
    boolean hasPressure = !pens.isEmpty();
    for (int stroke = 0; stroke < strokes.size(); stroke++) {
      for (Sample sample : strokes.get(stroke).samples) {
        ink.getAsJsonArray("t").add(rounded(sample.timeMs - strokes.get(0).startMs));
        ink.getAsJsonArray("x").add(rounded(sample.across));
        ink.getAsJsonArray("y").add(rounded(sample.down));
        ink.getAsJsonArray("stroke").add(stroke);
        ink.getAsJsonArray("pressure").add(rounded(sample.pressure));
        hasPressure &= !Double.isNaN(sample.pressure);
      }
    }
    if (!hasPressure) {
      ink.remove("pressure");
    }
    if (strokes.isEmpty()) {
      return new Signature(ink, Pointer.UNKNOWN, Moment.now(), sheet);
    }
    return new Signature(ink, strokes.get(0).pointer, strokes.get(strokes.size() - 1).seen, sheet);
  }

  /**
   * Chooses the series of contacts that never overlap in time and together travel farthest, as a
   * hand writes one stroke at a time. The contacts are in order of touching down.
   */
  private static List<Contact> longestWriting(List<Contact> contacts) {
    // For each contact: the travel of the best series that ends with it, and the contact before.
    double[] travelPx = new double[contacts.size()];
    int[] before = new int[contacts.size()];
    int last = -1;
    for (int i = 0; i < contacts.size(); i++) {
      before[i] = -1;
      for (int j = 0; j < i; j++) {
        if (contacts.get(j).endMs <= contacts.get(i).startMs && travelPx[j] > travelPx[i]) {
          travelPx[i] = travelPx[j];
          before[i] = j;
        }
      }
      // The extra pixel makes a dot worth keeping.
      travelPx[i] += contacts.get(i).travelPx + 1;
      if (last < 0 || travelPx[i] > travelPx[last]) {
        last = i;
      }
    }
    List<Contact> strokes = new ArrayList<>();
    for (int i = last; i >= 0; i = before[i]) {
      strokes.add(contacts.get(i));
    }
    Collections.reverse(strokes);
    return strokes;
  }

  private static double rounded(double value) {
    return Math.round(value * 1000) / 1000.0;
  }

  private static final class Sample {
    final double timeMs;
    final double across;
    final double down;
    final double pressure;

    Sample(double timeMs, double x, double y, double pressure) {
      double sum = timeMs + x + y;
      if (Double.isNaN(sum) || Double.isInfinite(sum)) {
        throw new IllegalArgumentException("a sample's time and position must be finite");
      }
      this.timeMs = timeMs;
      this.across = x;
      this.down = y;
      this.pressure = pressure;
    }
  }

  /** One pointer's samples, from touching down to lifting. */
  private static final class Contact {
    final Pointer pointer;
    final List<Sample> samples = new ArrayList<>();
    final double startMs;
    double endMs = Double.POSITIVE_INFINITY;

    /** The length of the path, counted in steps of at least STEP_PX. */
    double travelPx;

    /** When the last sample came, as the samples' own times have an unknown origin. */
    Moment seen = Moment.now();

    private Sample lastStep;

    Contact(Pointer pointer, Sample first) {
      this.pointer = pointer;
      startMs = first.timeMs;
      lastStep = first;
      samples.add(first);
    }

    void add(Sample sample) {
      samples.add(sample);
      seen = Moment.now();
      double stepPx = Math.hypot(sample.across - lastStep.across, sample.down - lastStep.down);
      if (stepPx >= STEP_PX) {
        travelPx += stepPx;
        lastStep = sample;
      }
    }

    boolean isResting() {
      return pointer == Pointer.FINGER && travelPx == 0 && endMs - startMs > LONGEST_DOT_MS;
    }
  }
}
