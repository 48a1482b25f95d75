package inkgate;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertTrue;

import inkgate.Answer.Outcome;
import java.io.File;
import java.io.IOException;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.io.TempDir;

/** A till that has no token, and so never reaches the network. */
@Timeout(60)
class TillTest {
  @TempDir File folder;
  private OutageQueue queue;
  private Till till;

  @BeforeEach
  void open() throws IOException {
    queue = new OutageQueue(folder);
    Till.Builder options = Till.builder("http://127.0.0.1", "").timeoutMs(1);
    till = options.queue(queue).onProblem(problem -> {}).build();
  }

  @AfterEach
  void close() {
    till.close();
  }

  @Test
  void inkOnAnUnclearedRecorderIsRefusedForTheNextCustomer() throws IOException {
    Recorder recorder = new Recorder();
    assertEquals(Outcome.QUEUED, till.send(write(recorder, 0), "ann").outcome());
    assertRefused(till.send(recorder.signature(), "bob"));
    assertRefused(till.send(write(recorder, 100), "bob"));
    assertRefused(till.send(recorder.signature()));
    assertEquals(1, queue.size());
    recorder.clear();
    assertEquals(Outcome.QUEUED, till.send(write(recorder, 200), "bob").outcome());
  }

  @Test
  void dataThatTheTerminalGivesAgainIsRefusedForAnotherSale() {
    String id = till.send(Signature.fromText("1,2^3,4^~"), "ann", "1").signatureId();
    assertRefused(till.send(Signature.fromText("1,2^3,4^~").format("pax"), "bob", "1"));
    assertRefused(till.send(Signature.fromText("1,2^3,4^~"), "ann", "2"));
    assertEquals(id, till.send(Signature.fromText("1,2^3,4^~"), "ann", "1").signatureId());
  }

  @Test
  void theSaleGoesOnWhileTheQueueHangs() {
    synchronized (queue) {
      Answer answer = till.send(Signature.fromText("1"), "ann");
      assertEquals(Outcome.UNSENT, answer.outcome());
      assertTrue(answer.error().contains("the disk did not answer"), answer.error());
    }
    // Work on the disk is done in order, so none is left when the folder is deleted.
    assertEquals(Outcome.QUEUED, till.send(Signature.fromText("2"), "ann").outcome());
  }

  @Test
  void anInterruptedTillStillQueues() {
    Thread.currentThread().interrupt();
    Answer answer = till.send(Signature.fromText("1"), "ann");
    assertTrue(Thread.interrupted());
    assertEquals(Outcome.QUEUED, answer.outcome());
  }

  private static Signature write(Recorder recorder, double at) {
    recorder.down(1, Pointer.PEN, at, at, 0);
    recorder.move(1, at + 10, at + 50, 50);
    recorder.up(1, at + 10);
    return recorder.signature();
  }

  private static void assertRefused(Answer answer) {
    assertEquals(Outcome.UNSENT, answer.outcome());
    assertFalse(answer.askAgain());
    assertTrue(answer.error().contains("another sale"), answer.error());
  }
}
