// Maps the field's metres to the canvas's pixels, with zoom and pan.

/** @import { Layout, Point } from "./layout.js" */

/** Pixels kept free around the field, for its labels. */
const MARGIN = { x: 30, y: 30 };
const MOST_ZOOM = 200;

export class Camera {
  width = 1;
  height = 1;
  zoom = 1;
  /** Pixels in a metre. */
  scale = 1;
  #centre = { x: 0, y: 0 };

  /**
   * Fits the whole of `layout` in, or, when zoomed, keeps the view within it.
   * @param {Layout} layout
   */
  frame({ bounds: { left, right, bottom, top }, spacing }) {
    const across = Math.max(this.width - 2 * MARGIN.x, 1) / (right - left + 1.4 * spacing);
    const down = Math.max(this.height - 2 * MARGIN.y, 1) / (top - bottom + 1.4 * spacing);
    this.scale = Math.min(across, down) * this.zoom;
    const { x, y } = this.#centre;
    this.#centre =
      this.zoom === 1
        ? { x: (left + right) / 2, y: (bottom + top) / 2 }
        : { x: Math.min(Math.max(x, left), right), y: Math.min(Math.max(y, bottom), top) };
  }

  /** @param {number} x */
  screenX(x) {
    return this.width / 2 + (x - this.#centre.x) * this.scale;
  }

  /** @param {number} y */
  screenY(y) {
    return this.height / 2 - (y - this.#centre.y) * this.scale;
  }

  /** @param {Point} point */
  toScreen({ x, y }) {
    return { x: this.screenX(x), y: this.screenY(y) };
  }

  /** @param {Point} pixel */
  toField({ x, y }) {
    return {
      x: this.#centre.x + (x - this.width / 2) / this.scale,
      y: this.#centre.y - (y - this.height / 2) / this.scale,
    };
  }

  /**
   * Zooms by `factor`, keeping what is under `pixel` in its place.
   * @param {number} factor
   */
  zoomBy(factor, pixel = { x: this.width / 2, y: this.height / 2 }) {
    const fixed = this.toField(pixel);
    const zoom = Math.min(Math.max(this.zoom * factor, 1), MOST_ZOOM);
    this.scale *= zoom / this.zoom;
    this.zoom = zoom;
    const moved = this.toScreen(fixed);
    this.pan(pixel.x - moved.x, pixel.y - moved.y);
  }

  /**
   * @param {number} right In pixels.
   * @param {number} down
   */
  pan(right, down) {
    this.#centre = {
      x: this.#centre.x - right / this.scale,
      y: this.#centre.y + down / this.scale,
    };
  }

  /**
   * Brings `point` into view.
   * @param {Point} point
   */
  reveal(point) {
    const { x, y } = this.toScreen(point);
    if (x < 0 || y < 0 || x > this.width || y > this.height) this.#centre = point;
  }
}
