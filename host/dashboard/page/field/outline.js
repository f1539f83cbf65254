// The shape that is drawn around a phenomenon.

/** @import { Point } from "./layout.js" */

/**
 * The corners of the convex hull of `points`, in order.
 * @param {Point[]} points
 */
export function hull(points) {
  const sorted = points.toSorted((a, b) => a.x - b.x || a.y - b.y);
  return sorted.length < 2 ? sorted : [...halfHull(sorted), ...halfHull(sorted.toReversed())];
}

/** @param {Point[]} sorted */
function halfHull(sorted) {
  /** @type {Point[]} */
  const chain = [];
  for (const next of sorted) {
    while (chain.length >= 2) {
      const [a, b] = chain.slice(-2);
      if ((b.x - a.x) * (next.y - a.y) > (b.y - a.y) * (next.x - a.x)) break;
      chain.pop();
    }
    chain.push(next);
  }
  return chain.slice(0, -1);
}

/**
 * A path that keeps `margin` away from a hull, with round corners.
 * @param {Point[]} corners
 * @param {number} margin
 */
export function around(corners, margin) {
  const path = new Path2D();
  const outward = (/** @type {Point} */ from, /** @type {Point} */ to) =>
    Math.atan2(from.x - to.x, to.y - from.y);
  corners.forEach((corner, index) => {
    const before = corners[(index + corners.length - 1) % corners.length];
    const after = corners[(index + 1) % corners.length];
    const [from, to] = [outward(before, corner), outward(corner, after)];
    path.arc(corner.x, corner.y, margin, from, from === to ? from + 2 * Math.PI : to);
  });
  path.closePath();
  return path;
}
