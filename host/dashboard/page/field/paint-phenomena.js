// Paints phenomena: detected ones as outlines with ids and trails, and true ones as dashed circles.

import { around, hull } from "./outline.js";
import { addCircle, stroke } from "./pen.js";

/** @import { Sighting } from "./chronicle.js" */
/** @import { Layout, Point } from "./layout.js" */
/** @import { Pen } from "./pen.js" */

const TRAIL_CHANGES = 160;
/** A centre jumps as members come and go, so a trail takes the mean of so many on each side. */
const TRAIL_SMOOTHING = 8;
const TRAIL_PASSES = 4;
const MOST_LABELS = 60;
const PIPS_FROM_PX = 5;

/**
 * @param {Pen} pen
 * @param {Layout} layout
 * @param {Sighting[]} sightings
 */
export function paintPhenomena(pen, layout, sightings) {
  const margin = pen.radius + 4;
  const shapes = sightings.flatMap(({ state, trail }) => {
    const members = state.members
      .flatMap((id) => layout.pointOf(id) ?? [])
      .map((point) => pen.camera.toScreen(point));
    return members.length > 0 ? [{ id: state.id, members, corners: hull(members), trail }] : [];
  });
  for (const { members, corners, trail } of shapes) {
    paintMembers(pen, members);
    const centres = trail
      .slice(-TRAIL_CHANGES)
      .flatMap(({ centre }) => layout.project(centre) ?? []);
    paintTrail(
      pen,
      centres.map((centre) => pen.camera.toScreen(centre)),
    );
    stroke(pen, around(corners, margin), { colour: "ink", width: 1.75 });
  }
  for (const { id, corners } of shapes.slice(0, MOST_LABELS)) {
    const top = corners.reduce((highest, corner) => (corner.y < highest.y ? corner : highest));
    paintLabel(pen, `#${id}`, { x: top.x, y: top.y - margin - 6 });
  }
}

/**
 * An outline may also take in sensors that are not members, so those that are get a pip.
 * @param {Pen} pen
 * @param {Point[]} members
 */
function paintMembers({ context, colour, radius }, members) {
  if (radius < PIPS_FROM_PX) return;
  const pip = Math.min(radius / 5, 1.75);
  context.fillStyle = colour("surface");
  context.fill(members.reduce((path, member) => addCircle(path, member, pip), new Path2D()));
}

/**
 * @param {Pen} pen
 * @param {Point[]} centres Oldest first.
 */
function paintTrail(pen, centres) {
  const points = centres.map((_, index) => {
    const reach = Math.min(TRAIL_SMOOTHING, index, centres.length - 1 - index);
    return mean(centres.slice(index - reach, index + reach + 1));
  });
  const head = points.at(-1);
  if (!head || points.length < 2) return;
  // Each pass starts later than the last, so the newest stretch is painted most often.
  pen.context.globalAlpha = 1 / TRAIL_PASSES;
  for (let pass = 0; pass < TRAIL_PASSES; pass++) {
    const line = new Path2D();
    const from = Math.floor((pass * points.length) / TRAIL_PASSES);
    for (const { x, y } of points.slice(from)) line.lineTo(x, y);
    stroke(pen, line, { colour: "ink", width: 2 });
  }
  pen.context.globalAlpha = 1;
  const dot = addCircle(new Path2D(), head, 3);
  stroke(pen, dot, { colour: "surface", width: 3 });
  pen.context.fillStyle = pen.colour("ink");
  pen.context.fill(dot);
}

/** @param {Point[]} points */
function mean(points) {
  const sum = points.reduce((total, { x, y }) => ({ x: total.x + x, y: total.y + y }));
  return { x: sum.x / points.length, y: sum.y / points.length };
}

/**
 * @param {Pen} pen
 * @param {string} text
 * @param {Point} centre
 */
function paintLabel({ context, colour, font }, text, { x, y }) {
  context.font = font(600, 12);
  context.textAlign = "center";
  context.textBaseline = "middle";
  const width = context.measureText(text).width + 14;
  context.fillStyle = colour("ink");
  context.beginPath();
  context.roundRect(x - width / 2, y - 10, width, 20, 10);
  context.fill();
  context.fillStyle = colour("surface");
  context.fillText(text, x, y + 0.5);
}

/**
 * @param {Pen} pen
 * @param {Api.Spot[]} spots
 */
export function paintTruth(pen, spots) {
  const circles = new Path2D();
  for (const spot of spots)
    addCircle(circles, pen.camera.toScreen(spot), spot.radius * pen.camera.scale);
  stroke(pen, circles, { colour: "accent", width: 1.75, dash: [6, 5] });
}
