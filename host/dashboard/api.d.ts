// The JSON of /api/v1. Do not edit: `UPDATE_API_TYPES=1 cargo xtask test typescript` writes it.

declare namespace Api {
  type Agreement = {
    shared: number,
    missing: number,
    extra: number, };
  type AlarmView = {
    name: string,
    state: State,
    since: Time,
    keys: Array<string>,
    count: number,
    raised: Array<RaisedView>,
    silent_sensors: Array<string>,
    silent_gateways: Array<string>, };
  type Alarms = {
    alarms: Array<AlarmView>,
    silences: Array<Silence>,
    now: Time, };
  type ArchiveView = {
    bytes: number,
    result_bytes: number,
    max_bytes: number, };
  type BrokerView = {
    url: string,
    embedded: boolean,
    online: boolean,
    queued: number, };
  type BundleState = "installed" | "resolved" | "active" | "stopped" | "failed";
  type BundleView = {
    users: Array<string>,
    busy_s: number,
    log: Array<string>, name: string, version: string, kind: Kind, state: BundleState,
    reason: string | null,
    standard: boolean, digest: Digest, signer: PublicKey | null, description: string, requires: { [key in string]: string }, capabilities: Array<Capability>, parameters: { [key in string]: Parameter },
    rolls_back_to: string | null, };
  type Capability = "i2c" | "gpio" | "w1" | "thermal";
  type Counts = {
    keyed: number,
    probes: number,
    pairs: number,
    overflow: number, };
  type Depth = {
    messages: number,
    bytes: number, };
  type Digest = string;
  type Done = {
    message: string,
    warnings: Array<string>,
    probation: Span | null, };
  type Excerpt = {
    text: string,
    place: { start: number, end: number, }, };
  type FeedbackView = {
    ranks: { [key in string]: number },
    shed: { [key in string]: number }, };
  type Form = "subscription" | "pairs" | "phenomena" | "summary" | "alarm";
  type FragmentView = {
    terms: Array<string>,
    towards: string | null,
    runs_at: string | null,
    sources: Array<string>,
    covered_by: Array<string>, };
  type Health = "ok" | "waiting" | "silent" | "unhealthy";
  type Incident = {
    time: Time,
    bundle: string,
    digest: Digest | null,
    user: string,
    reason: string,
    log: Array<string>,
    rolled_back: boolean, };
  type Kind = "driver" | "operator" | "similarity" | "join" | "decoder";
  type Latest = {
    value: number,
    time: Time,
    age_s: number,
    health: Health | null, };
  type LinkUsage = {
    neighbour: string,
    bytes_this_month: number,
    bytes_a_month: number | null, };
  type LinkView = {
    neighbour: string,
    online: boolean,
    protocol: number | null,
    readings_sent: number,
    readings_received: number,
    bytes_sent: number,
    bytes_received: number,
    spool: Depth, };
  type Losses = {
    late: number,
    overflow: number,
    unplaced: number, };
  type NodeView = {
    name: string,
    uplink: string | null,
    reachable: boolean,
    sensors: number, };
  type OutputView = {
    name: string,
    on: boolean | null,
    waiting: number,
    failures: number,
    dropped: number,
    problem: string | null, };
  type Parameter = {
    type: Type,
    description: string,
    required: boolean,
    default: Value | null,
    min: Value | null,
    max: Value | null,
    choices: Array<string>, };
  type Place = { x: number, y: number, z: number, } | { lat: number, lon: number, z: number, };
  type ProbationView = {
    id: number,
    change: string,
    verdict: Verdict,
    reason: string | null, };
  type Problem = {
    kind: ProblemKind,
    message: string,
    help?: string | null,
    excerpt?: Excerpt | null, };
  type ProblemKind = "invalid" | "not_found" | "conflict" | "denied" | "unavailable" | "failed";
  type PublicKey = string;
  type QueryView = {
    name: string,
    sql: string,
    form: Form,
    quantities: Array<string>,
    in_manifest: boolean,
    state: State | null,
    since: Time | null,
    doubts: Array<string>,
    count: number,
    results: number,
    epoch: number,
    steps: Array<Step>,
    rows: RowsView | null,
    row_meanings: Array<string>,
    places: Array<string>,
    warnings: Array<string>,
    losses: Losses,
    strategies: StrategiesView | null,
    shadow: StrategiesView | null,
    probation_s: number | null,
    fault: Incident | null,
    feedback: FeedbackView | null,
    fragments: Array<FragmentView>,
    outputs: Array<OutputView>, };
  type RaisedView = {
    key: Array<string | null>,
    since: Time,
    values: Record<string, unknown>,
    tags: { [key in string]: string },
    acknowledged: boolean,
    silenced: boolean,
    doubt: string | null, };
  type RowView = {
    key: Array<string | null>,
    raised: Time | null,
    waiting_since: Time | null,
    doubt: string | null, };
  type RowsView = {
    keys: Array<string>,
    columns: Array<string>,
    timezone: string,
    judged: number,
    in_doubt: number,
    notable: Array<RowView>, };
  type Sample = { time: Time, quantity: string, value: number, };
  type SensorView = {
    id: string,
    node: string,
    source: string,
    at: Place | null,
    tags: { [key in string]: string },
    values: { [key in string]: Latest },
    health: Health,
    reason: string | null,
    hint: string | null,
    faults: { [key in string]: number },
    period_s: number | null, };
  type Silence = {
    name: string | null,
    where: string | null,
    since: Time,
    until: Time,
    note: string | null, };
  type Site = {
    node: string,
    nodes: Array<NodeView>,
    links: Array<LinkView>, };
  type Span = string;
  type Stage = "scan" | "filter" | "window" | "similarity" | "join" | "link" | "tracker" | "summary" | "alarm";
  type State = "active" | "clear" | "unknown";
  type Status = {
    node: string,
    version: string,
    ready: boolean,
    now: Time,
    uptime_s: number,
    broker: BrokerView,
    sensors: { [key in Health]?: number },
    queries: number,
    readings: number,
    dropped: { [key in string]: number },
    spool: Depth,
    history_bytes: number,
    archive: ArchiveView | null,
    timezone: string | null,
    links: Array<LinkUsage>,
    drift: Array<string>,
    sensor_gauges: boolean,
    probations: Array<string>,
    problems: Array<string>,
    incidents: Array<Incident>, };
  type Step = {
    stage: Stage,
    clause: string,
    count: number,
    unit: string, };
  type StrategiesView = {
    similarity: string,
    join: string,
    digests: [Digest, Digest],
    counts: Counts,
    busy_s: number,
    agreement: Agreement | null, };
  type Time = string;
  type Type = "number" | "integer" | "flag" | "text" | "duration";
  type Value = number | number | boolean | string | Span;
  type Verdict = "running" | "passed" | "undone" | "withdrawn";
}
