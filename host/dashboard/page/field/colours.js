// The colour scale. Its lightness runs one way only, so it reads with any colour vision.

import { isDark } from "../shell/theme.js";
import { roundStep } from "../ui/format.js";

export const SHADES = 48;
/** In either theme the highest values stand out most from the background. */
const STOPS = {
  light: [
    [208, 216, 228],
    [246, 211, 154],
    [245, 162, 93],
    [228, 97, 74],
    [176, 46, 94],
    [92, 22, 104],
  ],
  dark: [
    [52, 62, 82],
    [80, 56, 118],
    [147, 57, 124],
    [216, 85, 106],
    [249, 147, 93],
    [253, 230, 160],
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
