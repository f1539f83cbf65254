// Line icons, on a grid of 20 by 20.

import { h } from "./dom.js";

const PATHS = {
  field:
    "M5 3h10a2 2 0 0 1 2 2v10a2 2 0 0 1-2 2H5a2 2 0 0 1-2-2V5a2 2 0 0 1 2-2zM11.5 6a2.5 2.5 0 1 0 0 5 2.5 2.5 0 0 0 0-5zM6.5 13.5h.5",
  charts: "M3 3v14h14M6 12.5 9 8l3 3 4.5-6",
  alarms: "M5 14V8.5a5 5 0 0 1 10 0V14l1.5 1.5h-13zM8.5 17.5h3",
  download: "M10 3.5V13M6.5 9.5 10 13l3.5-3.5M3.5 13v3.5h13V13",
  queries: "M3 4h14l-5.5 6.5V16l-3-1.5v-4z",
  site: "M7.5 2.5h5v4h-5zM2.5 13.5h5v4h-5zM12.5 13.5h5v4h-5zM10 6.5V10M5 13.5V10h10v3.5",
  bundles: "M10 2.5 17 6v8l-7 3.5L3 14V6zM3 6l7 3.5L17 6M10 9.5v8",
  play: "M6.5 4v12l9.5-6z",
  pause: "M7 4.5v11M13 4.5v11",
  again: "M4 3.5V8h4.5M4.3 8A6.2 6.2 0 1 1 4 11.5",
  plus: "M10 4.5v11M4.5 10h11",
  minus: "M4.5 10h11",
  fit: "M3.5 7.5v-4h4M12.5 3.5h4v4M16.5 12.5v4h-4M7.5 16.5h-4v-4",
  close: "M5.5 5.5l9 9M14.5 5.5l-9 9",
  theme: "M10 3a7 7 0 1 0 0 14 7 7 0 0 0 0-14zM10 3v14M10 7l4.5-2M10 10.5l6.3-3M10 14l7-3.3",
  leave: "M8 3.5H4v13h4M8.5 10H17M13.5 6.5 17 10l-3.5 3.5",
  upload: "M10 13V3.5M6.5 7 10 3.5 13.5 7M3.5 13v3.5h13V13",
  chevron: "M8 5.5l4.5 4.5L8 14.5",
};

/** @typedef {keyof typeof PATHS} Icon */

/** @param {Icon} name */
export function icon(name) {
  return h(
    "svg.icon",
    { viewBox: "0 0 20 20", "aria-hidden": "true" },
    h("path", { d: PATHS[name] }),
  );
}
