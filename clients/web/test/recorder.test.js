import assert from "node:assert/strict";
import { test } from "node:test";

import cases from "../../vectors/pointers.json";
import { Recorder } from "../src/recorder.js";

for (const { name, events, ink, pointer } of cases) {
  test(name, () => {
    const recorder = new Recorder();
    for (const event of events) {
      if (event.type === "down") recorder.down(event.id, event.pointer, event);
      else if (event.type === "move") recorder.move(event.id, event);
      else recorder[event.type](event.id, event.t);
    }
    assert.deepEqual(recorder.ink(), pointer ? { ...ink, pointer } : ink);
  });
}

test("However fingers interleave, the ink is one finger's at a time, in order of time", () => {
  let seed = 1;
  const random = (limit) => (seed = (seed * 48271) % 2147483647) % limit;
  let samples = 0;
  for (let run = 0; run < 200; run++) {
    const recorder = new Recorder();
    for (let t = 0; t < 600; t += 10) {
      // Each finger keeps to its own row.
      const [id, action] = [random(3), random(8)];
      const sample = { t, x: random(100), y: id, pressure: 0 };
      if (action === 0) recorder.down(id, "finger", sample);
      else if (action === 1) recorder.up(id, t);
      else recorder.move(id, sample);
    }
    const { t, y, stroke } = recorder.ink();
    for (let i = 1; i < t.length; i++, samples++) {
      assert.ok(t[i] > t[i - 1]);
      assert.ok(y[i] === y[i - 1] || stroke[i] === stroke[i - 1] + 1);
    }
  }
  assert.ok(samples > 1000);
});
