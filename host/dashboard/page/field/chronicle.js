// The lives of a query's phenomena, folded from its results.

const MOST_CHANGES = 50_000;
const MOST_MEMBERS = 1_000_000;

/** @typedef {Api.Change & { at: number }} Change */
/** @typedef {{ id: number, changes: Change[] }} Life */
/** @typedef {{ state: Change, trail: Change[] }} Sighting */

export class Chronicle {
  /** @type {Map<number, Life>} */
  lives = new Map();
  /** @type {Change[]} Appearances, merges, splits and disappearances, oldest first. */
  milestones = [];
  /** Whether it has had to let go of older changes. */
  isCut = false;
  /** @type {Change[]} */
  #changes = [];
  #members = 0;
  /** @type {number | undefined} */
  #epoch;

  /** @param {Api.Change[]} results */
  add(results) {
    for (const result of results) {
      const restated = result.seq === undefined;
      if (restated && this.lives.get(result.id)?.changes.at(-1)?.members.length) continue;
      if (!restated) this.#enterEpoch(result);
      const change = { ...result, at: Date.parse(result.time) };
      const life = this.lives.get(change.id) ?? { id: change.id, changes: [] };
      this.lives.set(life.id, life);
      life.changes.push(change);
      this.#changes.push(change);
      this.#members += change.members.length;
      if (!restated && isMilestone(change, life)) this.milestones.push(change);
    }
    if (this.#changes.length > MOST_CHANGES || this.#members > MOST_MEMBERS)
      this.#forgetOlderHalf();
  }

  /**
   * A new epoch ends every life, and restates those that go on.
   * @param {Api.Change} first
   */
  #enterEpoch({ epoch, time }) {
    if (epoch === this.#epoch) return;
    this.#epoch = epoch;
    for (const { changes } of this.lives.values()) {
      const last = changes[changes.length - 1];
      if (last.members.length > 0) changes.push({ ...last, members: [], at: Date.parse(time) });
    }
  }

  /** Keeps the last word on each live phenomenon, however old it is. */
  #forgetOlderHalf() {
    this.isCut = true;
    const forgotten = new Set(this.#changes.splice(0, this.#changes.length >> 1));
    this.#members = this.#changes.reduce((sum, { members }) => sum + members.length, 0);
    this.milestones = this.milestones.filter((change) => !forgotten.has(change));
    for (const life of this.lives.values()) {
      const last = life.changes.at(-1);
      life.changes = life.changes.filter((change) => {
        return !forgotten.has(change) || (change === last && change.members.length > 0);
      });
      if (life.changes.length === 0) this.lives.delete(life.id);
    }
  }

  /** The earliest time that it knows of. */
  get start() {
    return this.#changes.at(0)?.at ?? Infinity;
  }

  /** The latest. */
  get end() {
    return this.#changes.at(-1)?.at ?? -Infinity;
  }

  /**
   * The phenomena that were live at `time`, each with the changes that led there.
   * @param {number} time
   * @returns {Sighting[]}
   */
  at(time) {
    return [...this.lives.values()].flatMap(({ changes }) => {
      const index = changes.findLastIndex(({ at }) => at <= time);
      if (index < 0 || changes[index].members.length === 0) return [];
      return [{ state: changes[index], trail: changes.slice(0, index + 1) }];
    });
  }
}

/**
 * A merge or split has a line for each id in it. The survivor's, or the newcomer's, tells it all.
 * @param {Change} change
 * @param {Life} life
 */
function isMilestone({ id, event, members, related }, { changes }) {
  if (event === "merge") return members.length > 0;
  if (event === "split") return changes.length === 1 && related.some((other) => other < id);
  return event === "appear" || event === "disappear";
}

/**
 * What a milestone means for its phenomenon, to follow its id.
 * @param {Api.Change} change
 */
export function describe({ event, related }) {
  const others =
    related
      .slice(0, 3)
      .map((id) => `#${id}`)
      .join(", ") + (related.length > 3 ? "…" : "");
  if (event === "merge") return `merged with ${others}`;
  if (event === "split") return `split from ${others}`;
  return event === "appear" ? "appeared" : "disappeared";
}

/**
 * The lowest and highest readings of a whole life, as far as it has been told.
 * @param {Life} life
 */
export function extremesOf({ changes }) {
  const { lowest = null, highest = null } = changes.findLast((it) => it.lowest) ?? {};
  return { lowest, highest };
}
