/** Draws ink as SVG, which follows the page's colour, size and pixel ratio by itself. */

import type { Ink } from "./ink.js";

const SVG = "http://www.w3.org/2000/svg";
/** The space left around ink, as a share of its longer side. */
const MARGIN = 0.03;

export interface Box {
  left: number;
  top: number;
  right: number;
  bottom: number;
}

/** An image in the current text colour, for paths that `line` makes. */
export function canvas(lineWidthPx: number): SVGSVGElement {
  const svg = document.createElementNS(SVG, "svg");
  const attributes = {
    fill: "none",
    stroke: "currentColor",
    "stroke-width": String(lineWidthPx),
    "stroke-linecap": "round",
    "stroke-linejoin": "round",
  };
  for (const [name, value] of Object.entries(attributes)) svg.setAttribute(name, value);
  return svg;
}

export function line(steps: string): SVGPathElement {
  const path = document.createElementNS(SVG, "path");
  path.setAttribute("vector-effect", "non-scaling-stroke");
  path.setAttribute("d", steps);
  return path;
}

/** A step of a path. The short line at a start gives a dot some length, without which it is unseen. */
export function step(x: number, y: number, isStart: boolean): string {
  return isStart ? `M${x} ${y}h.01` : `L${x} ${y}`;
}

/** Show all of a box, in the middle of the image, whatever size that has. */
export function show(svg: SVGSVGElement, { left, top, right, bottom }: Box): void {
  svg.setAttribute("viewBox", `${left} ${top} ${right - left} ${bottom - top}`);
}

/** The box around ink that is not empty, with a margin. */
export function boxAround({ x, y }: Ink): Box {
  const least = (values: number[]) => values.reduce((a, b) => Math.min(a, b));
  const most = (values: number[]) => values.reduce((a, b) => Math.max(a, b));
  const margin = MARGIN * Math.max(most(x) - least(x), most(y) - least(y)) || 1;
  return {
    left: least(x) - margin,
    top: least(y) - margin,
    right: most(x) + margin,
    bottom: most(y) + margin,
  };
}

/** A picture of a signature in any units, such as one for a receipt. */
export function picture(ink: Ink): SVGSVGElement {
  const upright = ink.y_axis === "up" ? { ...ink, y: ink.y.map((y) => -y) } : ink;
  const { x, y, stroke } = upright;
  const svg = canvas(1.6);
  svg.append(
    line(x.map((across, i) => step(across, y[i] ?? 0, stroke[i] !== stroke[i - 1])).join("")),
  );
  if (x.length > 0) show(svg, boxAround(upright));
  return svg;
}
