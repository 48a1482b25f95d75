// Draws ink, given in the contract's columns, on a canvas.

const MARGIN_PX = 14;

export function draw(canvas, ink, lineWidth = 2.4) {
  const { clientWidth, clientHeight } = canvas;
  canvas.width = clientWidth * devicePixelRatio;
  canvas.height = clientHeight * devicePixelRatio;
  const pen = canvas.getContext("2d");
  pen.scale(devicePixelRatio, devicePixelRatio);
  Object.assign(pen, { lineWidth, lineCap: "round", lineJoin: "round" });
  pen.strokeStyle = getComputedStyle(canvas).color;
  ink.x.forEach((x, i) => {
    // The offset gives a dot some length, without which it is not drawn.
    if (ink.stroke[i] !== ink.stroke[i - 1]) pen.moveTo(x - 0.01, ink.y[i]);
    pen.lineTo(x, ink.y[i]);
  });
  pen.stroke();
}

// Scale ink of any units and y direction to the middle of a canvas.
export function fitted(canvas, ink) {
  const across = extent(ink.x);
  const down = extent(ink.y);
  const scale = Math.min(
    (canvas.clientWidth - 2 * MARGIN_PX) / across.span,
    (canvas.clientHeight - 2 * MARGIN_PX) / down.span,
  );
  const flip = ink.y_axis === "up" ? -1 : 1;
  return {
    x: ink.x.map((x) => canvas.clientWidth / 2 + (x - across.middle) * scale),
    y: ink.y.map((y) => canvas.clientHeight / 2 + (y - down.middle) * scale * flip),
    stroke: ink.stroke,
  };
}

function extent(values) {
  const low = values.reduce((a, b) => Math.min(a, b), Infinity);
  const high = values.reduce((a, b) => Math.max(a, b), -Infinity);
  return { middle: (low + high) / 2, span: high - low || 1 };
}
