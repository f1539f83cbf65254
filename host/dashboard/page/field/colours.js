// The colour scale. Its lightness runs one way only, so it reads with any colour vision.

import { isDark } from "../shell/theme.js";
import { roundStep } from "../ui/format.js";

export const SHADES = 48;
/** Both ends stand out from either theme's background, since frost matters as much as heat. */
const STOPS = {
  light: [
    [24, 44, 140],
    [46, 98, 190],
    [128, 122, 176],
    [204, 126, 116],
    [236, 150, 56],
    [240, 184, 0],
  ],
  dark: [
    [48, 104, 240],
    [104, 122, 226],
    [176, 132, 176],
    [232, 146, 112],
    [252, 186, 84],
    [255, 236, 130],
  ],
};
const RAMPS = { light: blend(STOPS.light), dark: blend(STOPS.dark) };

/** @typedef {{ low: number, high: number }} Range */

/** @param {number[][]} stops */
function blend(stops) {
  return Array.from({ length: SHADES }, (_, shade) => {
    const along = (shade / (SHADES - 1)) * (stops.length - 1);
    const index = Math.min(Math.floor(along), stops.length - 2);
    const [from, to] = [stops[index], stops[index + 1]];
    return `rgb(${from.map((part, channel) => Math.round(part + (to[channel] - part) * (along - index)))})`;
  });
}

/** The colour of each shade, lowest first. */
export function ramp() {
  return isDark() ? RAMPS.dark : RAMPS.light;
}

/**
 * @param {number} value
 * @param {Range} range
 */
export function shadeOf(value, { low, high }) {
  const share = (value - low) / (high - low);
  return Math.round(Math.min(Math.max(share || 0, 0), 1) * (SHADES - 1));
}

/**
 * Widens a range to round numbers, so that the legend holds still.
 * @param {Range} range
 * @returns {Range}
 */
export function rounded({ low, high }) {
  const step = roundStep((high - low || Math.abs(high) || 1) / 30);
  const from = Math.floor(low / step) * step;
  return { low: from, high: Math.max(Math.ceil(high / step) * step, from + step) };
}
