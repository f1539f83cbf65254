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

  interface Change extends Stamped {
    event: "appear" | "disappear" | "grow" | "shrink" | "change" | "merge" | "split";
    id: number;
    members: string[];
    related: number[];
    mean: number | null;
    /** Over its whole life. A gateway of release 0.1.0 sends neither. */
    lowest?: { value: number } | null;
    highest?: { value: number } | null;
    max: number | null;
    centre: Point | null;
  }

  /** A row of a summary or an event of an alarm, whose keys are the query's own. */
  type Line = Stamped & Record<string, string | number | boolean | null | undefined>;

  type Result = Reading | Pair | Change;
}
