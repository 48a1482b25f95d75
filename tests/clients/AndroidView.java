import inkgate.Pointer;
import inkgate.Recorder;

/** Plays touches to the manual's Android example, through stand-ins for Android's classes. */
public class AndroidView extends View {
  final Recorder recorder = new Recorder();

  // EXAMPLE

  /** Takes "action,index,flags,x..." for each event, and prints the ink. Pointer i is at y = i. */
  public static void main(String[] events) {
    AndroidView view = new AndroidView();
    for (int time = 0; time < events.length; time++) {
      view.onTouchEvent(new MotionEvent(time, events[time].split(",")));
    }
    System.out.println(view.recorder.signature().toJson());
  }
}

abstract class View {
  final float density = 1;

  abstract boolean onTouchEvent(MotionEvent event);
  View getResources() { return this; }
  View getDisplayMetrics() { return this; }
}

class MotionEvent {
  static final int ACTION_DOWN = 0, ACTION_MOVE = 2, ACTION_CANCEL = 3, ACTION_POINTER_DOWN = 5;
  static final int FLAG_CANCELED = 32, TOOL_TYPE_FINGER = 1, TOOL_TYPE_STYLUS = 2;

  private final long time;
  private final String[] fields;

  MotionEvent(long time, String[] fields) {
    this.time = time;
    this.fields = fields;
  }

  int getActionMasked() { return Integer.parseInt(fields[0]); }
  int getActionIndex() { return Integer.parseInt(fields[1]); }
  int getFlags() { return Integer.parseInt(fields[2]); }
  int getPointerCount() { return fields.length - 3; }
  int getPointerId(int i) { return i; }
  int getToolType(int i) { return TOOL_TYPE_FINGER; }
  long getEventTime() { return time; }
  float getX(int i) { return Float.parseFloat(fields[3 + i]); }
  float getY(int i) { return i; }
  int getHistorySize() { return 0; }
  long getHistoricalEventTime(int h) { throw new IndexOutOfBoundsException(); }
  float getHistoricalX(int i, int h) { throw new IndexOutOfBoundsException(); }
  float getHistoricalY(int i, int h) { throw new IndexOutOfBoundsException(); }
}
