// The field's canvas, with its pointer, wheel and keyboard.

import { redraw } from "../ui/dom.js";
import { Camera } from "./camera.js";
import { paintGround } from "./paint-ground.js";
import { paintPhenomena, paintTruth } from "./paint-phenomena.js";
import { paintNames, paintSelection, paintSensors } from "./paint-sensors.js";
import { penFor } from "./pen.js";

/** @import { Point } from "./layout.js" */

const REACH_PX = 22;
const DRAG_PX = 5;
const ZOOM_STEP = 1.6;
/** @type {Record<string, Point>} */
const DIRECTIONS = {
  ArrowLeft: { x: -1, y: 0 },
  ArrowRight: { x: 1, y: 0 },
  ArrowUp: { x: 0, y: 1 },
  ArrowDown: { x: 0, y: -1 },
};

/**
 * @typedef {object} Scene
 * @property {import("./frames.js").Frame} frame
 * @property {import("./colours.js").Range | null} range
 * @property {import("./chronicle.js").Sighting[]} sightings
 * @property {Api.Spot[]} spots
 * @property {string | null} selected
 */

export class FieldMap {
  canvas = document.createElement("canvas");
  #camera = new Camera();
  /** @type {Scene | null} */
  #scene = null;
  /** @type {{ from: Point, moved: boolean } | null} */
  #drag = null;
  #select;

  /** @param {(id: string | null) => void} select */
  constructor(select) {
    this.#select = select;
    const { canvas } = this;
    canvas.tabIndex = 0;
    canvas.role = "application";
    canvas.ariaLabel = "Map of the sensors. Arrow keys pick a sensor; plus and minus zoom.";
    new ResizeObserver(([{ contentRect }]) => {
      Object.assign(this.#camera, { width: contentRect.width, height: contentRect.height });
      this.#paint();
    }).observe(canvas);
    canvas.addEventListener("pointerdown", (event) => {
      this.#drag = { from: pixelOf(event), moved: false };
      canvas.setPointerCapture(event.pointerId);
    });
    canvas.addEventListener("pointermove", (event) => this.#move(pixelOf(event)));
    canvas.addEventListener("pointerup", (event) => this.#release(pixelOf(event)));
    canvas.addEventListener("pointercancel", () => (this.#drag = null));
    canvas.addEventListener("wheel", (event) => this.#wheel(event), { passive: false });
    canvas.addEventListener("keydown", (event) => this.#key(event));
  }

  /** @param {Scene} scene */
  show(scene) {
    const point = scene.frame.layout.pointOf(scene.selected ?? "");
    if (point && scene.selected !== this.#scene?.selected) this.#camera.reveal(point);
    this.#scene = scene;
    this.#paint();
  }

  /** @param {number} steps In if positive; `-Infinity` shows the whole field. */
  zoom(steps) {
    this.#camera.zoomBy(ZOOM_STEP ** steps);
    redraw();
  }

  #paint() {
    const [canvas, camera] = [this.canvas, this.#camera];
    const context = canvas.getContext("2d");
    if (!context || !this.#scene || !canvas.isConnected) return;
    const { frame, range, sightings, spots, selected } = this.#scene;
    const [width, height] = [camera.width, camera.height].map((side) =>
      Math.round(side * devicePixelRatio),
    );
    if (canvas.width !== width || canvas.height !== height)
      Object.assign(canvas, { width, height });
    canvas.classList.toggle("zoomed", camera.zoom > 1);
    context.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
    context.clearRect(0, 0, camera.width, camera.height);
    camera.frame(frame.layout);
    const pen = penFor(context, camera, frame.layout);
    paintGround(pen, frame.layout);
    paintSensors(pen, frame, range);
    paintTruth(pen, spots);
    paintPhenomena(pen, frame.layout, sightings);
    paintNames(pen, frame);
    const point = frame.layout.pointOf(selected ?? "");
    if (point) paintSelection(pen, point);
  }

  /** @param {Point} pixel */
  #sensorAt(pixel) {
    const { x, y } = this.#camera.toField(pixel);
    const reach = (REACH_PX / this.#camera.scale) ** 2;
    return (
      this.#scene?.frame.layout.cheapest((point) => {
        const square = (point.x - x) ** 2 + (point.y - y) ** 2;
        return square <= reach ? square : Infinity;
      }) ?? null
    );
  }

  /** @param {Point} pixel */
  #move(pixel) {
    if (!this.#drag) {
      this.canvas.title = this.#sensorAt(pixel) ?? "";
      return;
    }
    const [right, down] = [pixel.x - this.#drag.from.x, pixel.y - this.#drag.from.y];
    if (!this.#drag.moved && Math.hypot(right, down) < DRAG_PX) return;
    this.#drag = { from: pixel, moved: true };
    this.#camera.pan(right, down);
    redraw();
  }

  /** @param {Point} pixel */
  #release(pixel) {
    if (this.#drag && !this.#drag.moved) this.#select(this.#sensorAt(pixel));
    this.#drag = null;
  }

  /** @param {WheelEvent} event */
  #wheel(event) {
    // Until the map is in use, the wheel scrolls the page. A pinch comes with the control key.
    if (!event.ctrlKey && document.activeElement !== this.canvas) return;
    event.preventDefault();
    this.#camera.zoomBy(Math.exp(-event.deltaY / 300), pixelOf(event));
    redraw();
  }

  /** @param {KeyboardEvent} event */
  #key(event) {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    if (Object.hasOwn(DIRECTIONS, event.key)) this.#step(DIRECTIONS[event.key]);
    else if (event.key === "+" || event.key === "=") this.zoom(1);
    else if (event.key === "-") this.zoom(-1);
    else if (event.key === "0") this.zoom(-Infinity);
    else if (event.key === "Escape") this.#select(null);
    else return;
    event.preventDefault();
  }

  /**
   * Selects the next sensor in `direction`, or at first the one in the middle.
   * @param {Point} direction
   */
  #step(direction) {
    if (!this.#scene) return;
    const {
      frame: { layout },
      selected,
    } = this.#scene;
    const current = layout.pointOf(selected ?? "");
    const from =
      current ?? this.#camera.toField({ x: this.#camera.width / 2, y: this.#camera.height / 2 });
    const next = layout.cheapest(({ x, y }) => {
      const ahead = (x - from.x) * direction.x + (y - from.y) * direction.y;
      const aside = Math.abs((x - from.x) * direction.y - (y - from.y) * direction.x);
      return ahead > 0 || !current ? Math.abs(ahead) + 2 * aside : Infinity;
    });
    if (next !== null) this.#select(next);
  }
}

/** @param {MouseEvent} event */
function pixelOf({ offsetX, offsetY }) {
  return { x: offsetX, y: offsetY };
}
