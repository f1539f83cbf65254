// Paints the sensors: colour for the value, and size for how often each is sampled.

import { ramp, shadeOf } from "./colours.js";
import { addCircle, stroke } from "./pen.js";

/** @import { Range } from "./colours.js" */
/** @import { Frame } from "./frames.js" */
/** @import { Pen } from "./pen.js" */

/** The slowest sensor's dot, as a share of the fastest one's. */
const SMALLEST = 0.55;
/** Below this radius a square looks like a dot, and is painted many times faster. */
const SQUARE_BELOW_PX = 3.5;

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
  context.fillStyle = colour;
  for (let index = 0; index < dots.length; index += 3) {
    const [x, y, radius] = [dots[index], dots[index + 1], dots[index + 2]];
    if (squares) {
      context.fillRect(x - radius, y - radius, 2 * radius, 2 * radius);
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
 * @param {Pen} pen
 * @param {import("./layout.js").Point} point
 */
export function paintSelection(pen, point) {
  const ring = addCircle(new Path2D(), pen.camera.toScreen(point), pen.radius + 4);
  stroke(pen, ring, { colour: "surface", width: 5 });
  stroke(pen, ring, { colour: "accent", width: 2.5 });
}
