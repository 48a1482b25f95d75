package inkgate;

/** What the customer signs with. It lets the gateway's messages say "finger" or "pen". */
public enum Pointer {
  PEN,
  FINGER,
  MOUSE,
  UNKNOWN
}
