// The JSON that the page reads from /api/v1. `../api/views.rs` and `../stage` define it.

declare namespace Api {
  type Health = "ok" | "waiting" | "silent" | "unhealthy";
  type Place = { x: number; y: number } | { lat: number; lon: number };

  interface Problem {
    kind: string;
    message: string;
    help?: string;
    excerpt?: { text: string; place: { start: number; end: number } };
  }

  interface Done {
    message: string;
    warnings: string[];
  }

  interface Depth {
    messages: number;
    bytes: number;
  }

  interface Incident {
    time: string;
    bundle: string;
    user: string;
    reason: string;
    log: string[];
    rolled_back: boolean;
  }

  interface Status {
    node: string;
    version: string;
    now: string;
    uptime_s: number;
    broker: { url: string; embedded: boolean; online: boolean };
    readings: number;
    dropped: Record<string, number>;
    spool: Depth;
    history_bytes: number;
    problems: string[];
    incidents: Incident[];
    /** Only in the demo and in a replay. */
    playback?: Playback;
  }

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

  interface Latest {
    value: number;
    time: string;
    age_s: number;
    health: Health | null;
  }

  interface Sensor {
    id: string;
    node: string;
    source: string;
    at: Place | null;
    tags: Record<string, string>;
    values: Record<string, Latest>;
    health: Health;
    reason: string | null;
    hint: string | null;
    faults: Record<string, number>;
    period_s: number | null;
  }

  interface Sample {
    time: string;
    quantity: string;
    value: number;
  }

  interface Step {
    stage: "scan" | "filter" | "window" | "similarity" | "join" | "link" | "tracker";
    clause: string;
    count: number;
    unit: string;
  }

  interface Strategies {
    similarity: string;
    join: string;
    counts: { keyed: number; probes: number; pairs: number };
    busy_s: number;
    agreement: { shared: number; missing: number; extra: number } | null;
  }

  interface Fragment {
    terms: string[];
    towards: string | null;
    runs_at: string | null;
    sources: string[];
    covered_by: string[];
  }

  interface Query {
    name: string;
    sql: string;
    form: "subscription" | "pairs" | "phenomena";
    quantities: string[];
    in_manifest: boolean;
    state: "active" | "clear" | "unknown" | null;
    since: string | null;
    doubts: string[];
    count: number;
    results: number;
    epoch: number;
    steps: Step[];
    losses: { late: number; overflow: number; unplaced: number };
    strategies: Strategies | null;
    shadow: Strategies | null;
    probation_s: number | null;
    fault: Incident | null;
    feedback: { ranks: Record<string, number>; shed: Record<string, number> } | null;
    fragments: Fragment[];
    outputs: { name: string; on: boolean | null; failures: number; problem: string | null }[];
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
    max: number | null;
    centre: Place | null;
  }

  type Result = Reading | Pair | Change;

  interface Parameter {
    type: string;
    description: string;
    required: boolean;
    default: string | number | boolean | null;
    choices: string[];
  }

  interface Bundle {
    name: string;
    version: string;
    kind: "driver" | "operator" | "similarity" | "join";
    state: "installed" | "resolved" | "active" | "stopped" | "failed";
    reason: string | null;
    standard: boolean;
    digest: string;
    signer: string | null;
    description: string;
    requires: Record<string, string>;
    capabilities: string[];
    parameters: Record<string, Parameter>;
    users: string[];
    busy_s: number;
    log: string[];
  }

  interface Gateway {
    name: string;
    uplink: string | null;
    reachable: boolean;
    sensors: number;
  }

  interface Link {
    neighbour: string;
    online: boolean;
    readings_sent: number;
    readings_received: number;
    bytes_sent: number;
    bytes_received: number;
    spool: Depth;
  }

  interface Site {
    node: string;
    nodes: Gateway[];
    links: Link[];
  }
}
