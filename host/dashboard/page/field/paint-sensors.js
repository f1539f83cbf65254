// Paints the sensors: colour for the value, and size for how often each is sampled.

import { measure } from "../ui/format.js";
import { ramp, shadeOf } from "./colours.js";
import { addCircle, stroke, write } from "./pen.js";

/** @import { Range } from "./colours.js" */
/** @import { Frame } from "./frames.js" */
/** @import { Pen } from "./pen.js" */

/** The slowest sensor's dot, as a share of the fastest one's. */
const SMALLEST = 0.55;
/** Below this radius a square looks like a dot, and is painted many times faster. */
const SQUARE_BELOW_PX = 3.5;
/** With this much room between sensors, each is labelled. */
const LABELS_FROM_PX = 72;
const LABEL_LETTERS = 14;

/**
 * The periods that the dots' sizes span; null if all sensors are sampled much alike.
 * @param {Frame} frame
 */
export function sizedPeriods({ periodRange }) {
  return periodRange && periodRange.high >= 2 * periodRange.low ? periodRange : null;
}

/**
 * @param {Pen} pen
 * @param {Frame} frame
 * @param {Range | null} range
 */
export function paintSensors(pen, frame, range) {
  const { context, camera, radius } = pen;
  const periods = sizedPeriods(frame);
  const colours = ramp();
  /** @type {number[][]} Each shade's dots, as x, y and radius, since changing colour is costly. */
  const dots = colours.map(() => []);
  /** @type {number[]} */
  const blanks = [];
  const crosses = new Path2D();
  frame.layout.points.forEach((point, index) => {
    const [x, y] = [camera.screenX(point.x), camera.screenY(point.y)];
    if (x < -radius || y < -radius || x > camera.width + radius || y > camera.height + radius)
      return;
    const value = frame.values[index];
    if (frame.unwell.has(index)) addCross(crosses, x, y, Math.min(0.6 * radius, 5));
    else if (!range || Number.isNaN(value)) blanks.push(x, y, Math.min(0.5 * radius, 2));
    else dots[shadeOf(value, range)].push(x, y, radius * sizeOf(frame.periods[index], periods));
  });
  const squares = radius < SQUARE_BELOW_PX;
  paintDots(context, blanks, pen.colour("faint"), squares);
  dots.forEach((shade, index) => paintDots(context, shade, colours[index], squares));
  stroke(pen, crosses, { colour: "muted", width: 1.5 });
}

/**
 * @param {number} period
 * @param {Range | null} periods
 */
function sizeOf(period, periods) {
  if (!periods || Number.isNaN(period)) return 1;
  const slowness = Math.log(period / periods.low) / Math.log(periods.high / periods.low);
  return 1 - (1 - SMALLEST) * slowness;
}

/**
 * @param {CanvasRenderingContext2D} context
 * @param {number[]} dots
 * @param {string} colour
 * @param {boolean} squares
 */
function paintDots(context, dots, colour, squares) {
  // Edges that fall between the screen's pixels would have to be blended.
  const density = devicePixelRatio;
  const snapped = (/** @type {number} */ length) => Math.round(length * density) / density;
  context.fillStyle = colour;
  for (let index = 0; index < dots.length; index += 3) {
    const [x, y, radius] = [dots[index], dots[index + 1], dots[index + 2]];
    if (squares) {
      const side = snapped(2 * radius);
      context.fillRect(snapped(x - radius), snapped(y - radius), side, side);
    } else {
      context.beginPath();
      context.arc(x, y, radius, 0, 2 * Math.PI);
      context.fill();
    }
  }
}

/**
 * @param {Path2D} path
 * @param {number} x
 * @param {number} y
 * @param {number} arm
 */
function addCross(path, x, y, arm) {
  path.moveTo(x - arm, y - arm);
  path.lineTo(x + arm, y + arm);
  path.moveTo(x + arm, y - arm);
  path.lineTo(x - arm, y + arm);
}

/**
 * Writes each sensor's id and value under it, if there is room.
 * @param {Pen} pen
 * @param {Frame} frame
 */
export function paintNames(pen, { layout, values }) {
  const { camera, radius } = pen;
  if (layout.spacing * camera.scale < LABELS_FROM_PX) return;
  const taken = new Set();
  layout.points.forEach((point, index) => {
    const { x, y } = camera.toScreen(point);
    // Sensors at one spot, or at different heights, would write over each other.
    const cell = `${Math.round(x / LABELS_FROM_PX)} ${Math.round(y / LABELS_FROM_PX)}`;
    if (x < 0 || y < 0 || x > camera.width || y > camera.height || taken.has(cell)) return;
    taken.add(cell);
    const { id } = layout.placed[index];
    const name = id.length > LABEL_LETTERS ? `${id.slice(0, LABEL_LETTERS - 1)}…` : id;
    write(pen, measure(values[index]), { x, y: y + radius + 9 }, { weight: 600, colour: "ink" });
    write(pen, name, { x, y: y + radius + 24 }, { weight: 400, colour: "muted" });
  });
}

/**
 * @param {Pen} pen
 * @param {import("./layout.js").Point} point
 */
export function paintSelection(pen, point) {
  const ring = addCircle(new Path2D(), pen.camera.toScreen(point), pen.radius + 4);
  stroke(pen, ring, { colour: "surface", width: 5 });
  stroke(pen, ring, { colour: "accent", width: 2.5 });
}
