package inkgate;

/** What came of sending a signature, and what the till should do next. */
public final class Answer {
  /** The gate's decision, or why there is none. */
  public enum Outcome {
    /** The signature is good. */
    ACCEPT,
    /** The gate asks for another signature. */
    REACQUIRE,
    /** Stop asking, and use another check. */
    REFER,
    /** There was no ink, so nothing was sent. */
    EMPTY,
    /** The gateway has the signature, but no verdict came in time. */
    PENDING,
    /** The signature waits in the till's queue. */
    QUEUED,
    /** The signature was refused, or could be neither delivered nor queued. */
    UNSENT
  }

  private final Outcome outcome;
  private final String signatureId;
  private final String message;
  private final String reason;
  private final String error;

  Answer(Outcome outcome, String signatureId, String message, String reason, String error) {
    this.outcome = outcome;
    this.signatureId = signatureId;
    this.message = message;
    this.reason = reason;
    this.error = error;
  }

  /** Returns the gate's decision, or why there is none. */
  public Outcome outcome() {
    return outcome;
  }

  /** Returns whether to ask for another signature. Otherwise the sale goes on. */
  public boolean askAgain() {
    return outcome == Outcome.REACQUIRE || outcome == Outcome.EMPTY;
  }

  /** Returns what to show the customer, or null if there is nothing to say. */
  public String message() {
    return message;
  }

  /** Returns the code of the reason for REACQUIRE or REFER, and otherwise null. */
  public String reason() {
    return reason;
  }

  /** Returns the id under which verifiers see the signature, or null if it was never tried. */
  public String signatureId() {
    return signatureId;
  }

  /** Returns why the signature is QUEUED or UNSENT, or null. Show it to staff. */
  public String error() {
    return error;
  }

  @Override
  public String toString() {
    String cause = reason != null ? reason : error;
    return cause == null ? outcome.name() : outcome + " (" + cause + ")";
  }
}
