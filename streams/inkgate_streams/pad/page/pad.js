// The page: sends strokes as they are drawn, and shows what the gate answers.

import { Capture } from "./capture.js";
import { draw, fitted } from "./draw.js";

const BINS = ["", "unacceptable", "marginal", "adequate", "excellent"];
const DECISIONS = { accept: "Accepted", reacquire: "Please sign again", refer: "Referred to staff" };
const NO_INK = { x: [], y: [], stroke: [] };
// A till must let the sale go on when the gate is silent.
const VERDICT_TIMEOUT_MS = 5000;
const RECONNECT_MS = 1000;

const element = (id) => document.getElementById(id);
// Only ever as text: ids and messages come from outside the page.
const show = (id, text) => (element(id).textContent = text);

let socket, capture, timeout;
let enrolment = null;

const handlers = {
  hello({ ids, gate }) {
    capture ??= new Capture(element("pad"), ids, send, (ink) => draw(element("pad"), ink));
    capture.ids = ids;
    capture.clear();
    setConnected(true, `Signing as ${ids.user_id} · ${gate}`);
  },
  verdict({ verdict, message }) {
    if (verdict.signature_id !== capture.signatureId) return;
    capture.close();
    showVerdict(verdict, DECISIONS[verdict.decision], message ?? fate(verdict));
  },
  triplet(event) {
    enrolment = event;
    showTriplet();
  },
  error: (cause) => showVerdict({}, "Not sent", cause),
};

function fate({ admitted, held }) {
  if (admitted) return "It has joined your pool of references.";
  return held ? "It is held until someone confirms it." : "It will not be used as a reference.";
}

function showVerdict({ decision = "", score, bin, reasons = [] }, heading, message) {
  clearTimeout(timeout);
  element("verdict").dataset.decision = decision;
  element("meter").value = score ?? 0;
  show("score", score ?? "–");
  show("bin", BINS[bin ?? 0]);
  show("decision", heading);
  show("reasons", reasons.length ? `Reason: ${reasons.join(", ").replaceAll("_", " ")}` : "");
  show("message", message);
}

function showTriplet() {
  [...element("triplet").children].forEach((canvas, i) => {
    draw(canvas, enrolment ? fitted(canvas, enrolment.signatures[i]) : NO_INK, 1.6);
  });
  const note = enrolment && `Version ${enrolment.version} · COV ${enrolment.cov.toFixed(2)}`;
  show("triplet-note", note ?? "Your best three appear here once you have signed consistently.");
}

function setConnected(connected, text) {
  for (const button of document.querySelectorAll("button")) button.disabled = !connected;
  show("connection", text);
}

function send(event) {
  if (socket.readyState === WebSocket.OPEN) socket.send(JSON.stringify(event));
}

function connect() {
  socket = new WebSocket(`ws://${location.host}/events`);
  socket.onmessage = ({ data }) => {
    const { kind, value } = JSON.parse(data);
    handlers[kind](value);
  };
  socket.onclose = () => {
    setConnected(false, "Not connected. Is `inkgate pad` running?");
    setTimeout(connect, RECONNECT_MS);
  };
}

element("done").onclick = () => {
  if (!capture.isOpen) return;
  showVerdict({}, "Checking…", "");
  timeout = setTimeout(() => showVerdict({}, "No answer", "The gate is silent. Carry on."), VERDICT_TIMEOUT_MS);
  capture.finish();
};
element("clear").onclick = () => capture.clear();
element("forget").onclick = () => {
  if (!confirm(`Erase every signature of ${capture.ids.user_id}?`)) return;
  send({ user_id: capture.ids.user_id, command: "erase" });
  capture.clear();
  showVerdict({}, "No signature yet", "Sign, then press Done.");
};
addEventListener("resize", () => {
  draw(element("pad"), capture?.ink ?? NO_INK);
  showTriplet();
});

showTriplet();
connect();
