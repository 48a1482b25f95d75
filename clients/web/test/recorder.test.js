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

test("Beside a pen, a touch that moves and overlaps none of its strokes is writing", () => {
  const recorder = new Recorder();
  ["finger", "pen", "finger"].forEach((pointer, n) => {
    recorder.down(n, pointer, { t: 100 * n, x: 0, y: n, pressure: 0.5 });
    recorder.move(n, { t: 100 * n + 10, x: 50, y: n, pressure: 0.5 });
    recorder.up(n, 100 * n + 20);
  });
  const { stroke, pointer, pressure } = recorder.ink();
  assert.deepEqual([stroke, pointer, pressure], [[0, 0, 1, 1, 2, 2], "pen", undefined]);
});

test("The way to where the pad has moved a writing finger is left out", () => {
  const recorder = new Recorder();
  const at = (x) => ({ t: x, x, y: 0, pressure: 0 });
  recorder.down(1, "finger", at(0));
  recorder.move(1, at(20));
  recorder.displace(1, at(22));
  recorder.displace(1, at(200));
  recorder.move(1, at(220));
  assert.deepEqual(recorder.ink().stroke, [0, 0, 0, 1, 1]);
});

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
