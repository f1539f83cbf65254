// What the field's painters share: the canvas, the camera and the theme's colours.

/** @import { Camera } from "./camera.js" */
/** @import { Layout } from "./layout.js" */

/**
 * @typedef {object} Pen
 * @property {CanvasRenderingContext2D} context
 * @property {Camera} camera
 * @property {number} radius Of the largest dot, in pixels.
 * @property {(name: string) => string} colour One of the theme's.
 * @property {(weight: number, size: number) => string} font
 */

/**
 * @param {CanvasRenderingContext2D} context
 * @param {Camera} camera
 * @param {Layout} layout
 * @returns {Pen}
 */
export function penFor(context, camera, { spacing }) {
  const style = getComputedStyle(context.canvas);
  return {
    context,
    camera,
    radius: Math.min(Math.max(0.4 * spacing * camera.scale, 1.5), 16),
    colour: (name) => style.getPropertyValue(`--${name}`),
    font: (weight, size) => `${weight} ${size}px ${style.fontFamily}`,
  };
}

/**
 * @param {Pen} pen
 * @param {Path2D} path
 * @param {{ colour: string, width: number, dash?: number[] }} line
 */
export function stroke({ context, colour }, path, line) {
  context.strokeStyle = colour(line.colour);
  context.lineJoin = "round";
  context.lineWidth = line.width;
  context.setLineDash(line.dash ?? []);
  context.stroke(path);
}

/**
 * @param {Path2D} path
 * @param {import("./layout.js").Point} centre
 * @param {number} radius
 */
export function addCircle(path, { x, y }, radius) {
  path.moveTo(x + radius, y);
  path.arc(x, y, radius, 0, 2 * Math.PI);
  return path;
}

/**
 * Writes small text under `point`, with a halo that keeps lines from crossing it.
 * @param {Pen} pen
 * @param {string} text
 * @param {import("./layout.js").Point} point
 * @param {{ weight: number, colour: string }} style
 */
export function write({ context, colour, font }, text, { x, y }, style) {
  context.font = font(style.weight, 11.5);
  context.textAlign = "center";
  context.textBaseline = "top";
  context.strokeStyle = colour("surface");
  context.lineWidth = 4;
  context.setLineDash([]);
  context.strokeText(text, x, y);
  context.fillStyle = colour(style.colour);
  context.fillText(text, x, y);
}
