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

/** An image of ink in the current text colour, which shows all of a given box at any size. */
export class Drawing {
  readonly svg = document.createElementNS(SVG, "svg");
  readonly #path = this.svg.appendChild(document.createElementNS(SVG, "path"));

  constructor(lineWidthPx: number) {
    const attributes = {
      fill: "none",
      stroke: "currentColor",
      "stroke-width": String(lineWidthPx),
      "stroke-linecap": "round",
      "stroke-linejoin": "round",
      "vector-effect": "non-scaling-stroke",
    };
    for (const [name, value] of Object.entries(attributes)) this.#path.setAttribute(name, value);
  }

  draw({ x, y, stroke }: Ink): void {
    // The short line gives a dot some length, without which it is not drawn.
    const steps = x.map((across, i) =>
      stroke[i] === stroke[i - 1] ? `L${across} ${y[i] ?? 0}` : `M${across} ${y[i] ?? 0}h.01`,
    );
    this.#path.setAttribute("d", steps.join(""));
  }

  show({ left, top, right, bottom }: Box): void {
    this.svg.setAttribute("viewBox", `${left} ${top} ${right - left} ${bottom - top}`);
  }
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
  const drawing = new Drawing(1.6);
  drawing.draw(upright);
  if (ink.x.length > 0) drawing.show(boxAround(upright));
  return drawing.svg;
}
