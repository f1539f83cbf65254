// The JSON that is not made from the types in `api.d.ts`: results, and what only the demo and a
// replay serve.

declare namespace Api {
  type ShownStatus = Status & { playback?: Playback };
  type Point = { x: number; y: number } | { lat: number; lon: number };

  interface Playback {
    of: "demo" | "replay";
    playing: boolean;
    speed: number;
    speeds: number[];
    progress: number | null;
  }

  interface Spot {
    x: number;
    y: number;
    radius: number;
  }

  interface Truth {
    query: string;
    spots: Spot[];
    true_phenomena?: number;
    captured?: number | null;
    delay_s?: number | null;
    overlap?: number | null;
  }

  /** A restated result has no `seq`. */
  interface Stamped {
    time: string;
    seq?: number;
    epoch?: number;
  }

  interface Reading extends Stamped {
    sensor: string;
    quantity: string;
    value: number;
    late?: boolean;
  }

  interface Pair extends Stamped {
    sign: "+" | "-";
    i: string;
    j: string;
    value: number;
    j_value: number;
  }

  interface Extreme {
    value: number;
    sensor: string;
    time: string;
  }

  interface Change extends Stamped {
    event: "appear" | "disappear" | "grow" | "shrink" | "change" | "merge" | "split";
    id: number;
    members: string[];
    related: number[];
    mean: number | null;
    /** Over its whole life. A gateway of release 0.1.0 sends neither. */
    lowest?: Extreme | null;
    highest?: Extreme | null;
    max: number | null;
    centre: Point | null;
  }

  interface StateChange {
    time: string;
    state: State;
  }

  interface Action {
    time: string;
    action: "ack" | "silence" | "unsilence";
    name: string | null;
    rows?: (string | null)[][];
    where?: string | null;
    until?: string;
    note: string | null;
  }

  /** A stretch of time in a series. */
  interface Stretch {
    time: string;
    sensor: string;
    quantity: string;
    low: number;
    high: number;
    mean: number;
    count: number;
  }

  /** A row of a summary or an event of an alarm, whose keys are the query's own. */
  type Line = Stamped & Record<string, string | number | boolean | null | undefined>;

  type Result = Reading | Pair | Change;
}
