// Pause and speed, for the demo and for a replay.

import { problemOf, send } from "../api/client.js";
import { refresh } from "../api/poll.js";
import { h } from "../ui/dom.js";
import { percent, span } from "../ui/format.js";
import { icon } from "../ui/icons.js";
import { menu } from "../ui/parts.js";
import { toastProblem } from "../ui/toasts.js";

/** @param {Api.Playback} playback */
export function renderPlayback(playback) {
  const { of, playing, speed, speeds, progress } = playback;
  const change = async (/** @type {object} */ wish) => {
    try {
      Object.assign(playback, await send("PUT", "playback", wish));
    } catch (error) {
      toastProblem(problemOf(error));
    }
    refresh();
  };
  const ended = progress === 1;
  const action = playing ? "Pause" : ended ? "Play again" : "Play";
  /** @type {[string, string][]} */
  const options = speeds.map((option) => [String(option), speedName(option)]);
  return h(
    "div.playback",
    { role: "group", "aria-label": "Playback" },
    h("span.note", of === "demo" ? "Simulated field" : "Recording"),
    progress !== null &&
      h("progress", { max: 1, value: progress, "aria-label": `${percent(progress)} played` }),
    h(
      "button",
      { class: !playing && "primary", onclick: () => change({ playing: !playing }) },
      icon(playing ? "pause" : ended ? "again" : "play"),
      action,
    ),
    menu("Speed", options, String(speed), (chosen) => change({ speed: Number(chosen) })),
  );
}

/** @param {number} speed */
function speedName(speed) {
  if (speed < 1) return `Slow, ${speed}×`;
  return speed < 60 ? `${speed}×` : `${span(speed)} a second`;
}
