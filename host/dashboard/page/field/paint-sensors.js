// Paints the sensors: colour for the value, and size for how often each is sampled.

import { measure, span } from "../ui/format.js";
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
const LETTER_PX = 6.5;
const LABEL_HEIGHT_PX = 32;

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
  const [crosses, rings] = [new Path2D(), colours.map(() => new Path2D())];
  frame.layout.points.forEach((point, index) => {
    const [x, y] = [camera.screenX(point.x), camera.screenY(point.y)];
    if (x < -radius || y < -radius || x > camera.width + radius || y > camera.height + radius)
      return;
    const value = frame.values[index];
    if (frame.unwell.has(index)) addCross(crosses, x, y, Math.min(0.6 * radius, 5));
    else if (!range || Number.isNaN(value)) blanks.push(x, y, Math.min(0.5 * radius, 2));
    else if (frame.ages.has(index)) addCircle(rings[shadeOf(value, range)], { x, y }, 0.8 * radius);
    else dots[shadeOf(value, range)].push(x, y, radius * sizeOf(frame.periods[index], periods));
  });
  const squares = radius < SQUARE_BELOW_PX;
  paintDots(context, blanks, pen.colour("faint"), squares);
  dots.forEach((shade, index) => paintDots(context, shade, colours[index], squares));
  context.lineWidth = Math.max(0.35 * radius, 1);
  rings.forEach((ring, index) => {
    context.strokeStyle = colours[index];
    context.stroke(ring);
  });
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
export function paintNames(pen, { layout, values, ages }) {
  const { camera, radius } = pen;
  const room = layout.spacing * camera.scale;
  if (room < LABELS_FROM_PX) return;
  const names = shortened(
    layout.placed.map(({ id }) => id),
    Math.floor(room / LETTER_PX) - 1,
  );
  /** @type {{ x: number, y: number, half: number }[]} */
  const taken = [];
  layout.points.forEach((point, index) => {
    const { x, y } = camera.toScreen(point);
    if (x < 0 || y < 0 || x > camera.width || y > camera.height) return;
    const age = ages.get(index);
    const value = measure(values[index]) + (age === undefined ? "" : `, ${span(age)} old`);
    const half = (LETTER_PX * Math.max(names[index].length, value.length)) / 2;
    const overlaps = (/** @type {(typeof taken)[0]} */ other) =>
      Math.abs(other.x - x) < other.half + half && Math.abs(other.y - y) < LABEL_HEIGHT_PX;
    if (taken.some(overlaps)) return;
    taken.push({ x, y, half });
    write(pen, value, { x, y: y + radius + 9 }, { weight: 600, colour: "ink" });
    write(pen, names[index], { x, y: y + radius + 24 }, { weight: 400, colour: "muted" });
  });
}

/**
 * Cuts the middle out of long ids. One that would then read like another stays whole.
 * @param {string[]} ids
 * @param {number} most Letters.
 */
function shortened(ids, most) {
  const head = Math.floor(most / 3);
  const cut = ids.map((id) =>
    id.length > most ? `${id.slice(0, head)}…${id.slice(head + 1 - most)}` : id,
  );
  const alike = Map.groupBy(cut, (name) => name);
  return cut.map((name, index) => (alike.get(name)?.length === 1 ? name : ids[index]));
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
