// Turns the gateway's running totals into rates.

const WINDOW_MS = 5000;

export class Meter {
  /** @type {Map<string, { at: number, total: number }[]>} */
  #samples = new Map();

  /**
   * @param {string} name
   * @param {number} total
   */
  note(name, total) {
    const at = performance.now();
    const old = this.#samples.get(name) ?? [];
    // A total only falls when it has started again.
    const samples = old.length > 0 && total < old[old.length - 1].total ? [] : old;
    samples.push({ at, total });
    while (samples.length > 2 && samples[1].at < at - WINDOW_MS) samples.shift();
    this.#samples.set(name, samples);
  }

  /**
   * How much `name` has risen each second lately; null until it has been noted twice.
   * @param {string} name
   */
  rate(name) {
    const samples = this.#samples.get(name) ?? [];
    if (samples.length < 2) return null;
    const [first, last] = [samples[0], samples[samples.length - 1]];
    return (1000 * (last.total - first.total)) / (last.at - first.at);
  }
}
