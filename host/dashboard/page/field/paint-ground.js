// Paints what lies under the sensors: the axes, and each gateway's territory.

import { roundStep } from "../ui/format.js";
import { stroke } from "./pen.js";

/** @import { Box, Layout } from "./layout.js" */
/** @import { Pen } from "./pen.js" */

const GRID_PX = 110;
const MOST_TERRITORIES = 24;

/**
 * @param {Pen} pen
 * @param {Layout} layout
 */
export function paintGround(pen, layout) {
  paintGrid(pen, layout);
  const { size } = layout.territories;
  if (size < 2 || size > MOST_TERRITORIES) return;
  for (const [name, box] of layout.territories)
    paintTerritory(pen, name, box, 0.46 * layout.spacing);
}

/**
 * @param {Pen} pen
 * @param {Layout} layout
 */
function paintGrid(pen, { unit, inDegrees }) {
  const { context, camera } = pen;
  const [from, to] = [
    camera.toField({ x: 0, y: camera.height }),
    camera.toField({ x: camera.width, y: 0 }),
  ];
  const step = roundStep(GRID_PX / camera.scale / unit.y);
  const label = (/** @type {number} */ tick) =>
    `${Number(tick.toPrecision(10))}${inDegrees ? "°" : " m"}`;
  const lines = new Path2D();
  context.fillStyle = pen.colour("faint");
  context.font = pen.font(400, 11);
  context.textAlign = "left";
  context.textBaseline = "bottom";
  for (const tick of ticks(from.x / unit.x, to.x / unit.x, step)) {
    const x = Math.round(camera.screenX(tick * unit.x)) + 0.5;
    lines.moveTo(x, 0);
    lines.lineTo(x, camera.height);
    const wrapped = inDegrees && Math.abs(tick) > 180 ? tick - Math.sign(tick) * 360 : tick;
    if (x < camera.width - 44) context.fillText(label(wrapped), x + 4, camera.height - 3);
  }
  for (const tick of ticks(from.y / unit.y, to.y / unit.y, step)) {
    const y = Math.round(camera.screenY(tick * unit.y)) + 0.5;
    lines.moveTo(0, y);
    lines.lineTo(camera.width, y);
    if (y > 16 && y < camera.height - 18) context.fillText(label(tick), 4, y - 2);
  }
  stroke(pen, lines, { colour: "grid", width: 1 });
}

/**
 * @param {number} from
 * @param {number} to
 * @param {number} step
 */
function ticks(from, to, step) {
  const first = Math.ceil(from / step);
  const length = Math.min(Math.floor(to / step) - first + 1, 100);
  return Array.from({ length }, (_, index) => (first + index) * step);
}

/**
 * @param {Pen} pen
 * @param {string} name
 * @param {Box} box
 * @param {number} margin In metres.
 */
function paintTerritory(pen, name, { left, right, bottom, top }, margin) {
  const { context, camera } = pen;
  const from = camera.toScreen({ x: left - margin, y: top + margin });
  const to = camera.toScreen({ x: right + margin, y: bottom - margin });
  const border = new Path2D();
  border.roundRect(from.x, from.y, to.x - from.x, to.y - from.y, 8);
  context.fillStyle = pen.colour("territory");
  context.fill(border);
  stroke(pen, border, { colour: "line", width: 1 });
  context.fillStyle = pen.colour("muted");
  context.font = pen.font(600, 12);
  context.fillText(name, from.x + 4, from.y - 5);
}
