// Finds sensors by what the user types.

/**
 * Those with `text` in their id, their gateway's name or a tag, the best first. `rack=r4` names a tag.
 * @param {Api.SensorView[]} sensors
 * @param {string} text
 */
export function findSensors(sensors, text) {
  const part = text.trim().toLowerCase();
  const rankOf = (/** @type {Api.SensorView} */ { id, node, tags }) => {
    const others = [node, ...Object.entries(tags).map((tag) => tag.join("="))];
    const has = (/** @type {string} */ whole) => whole.toLowerCase().includes(part);
    return [id.toLowerCase() === part, has(id), others.some(has)].indexOf(true);
  };
  return sensors.filter((it) => rankOf(it) >= 0).sort((a, b) => rankOf(a) - rankOf(b));
}
