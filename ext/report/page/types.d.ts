// The data that `ext/report/src/html` writes into the page, and the shapes that the scripts share.

/** All that decides what is on screen. It is the page's address, and a missing key has its default. */
export interface State {
  view?: string;
  /** The name of a sample type. */
  type?: string;
  endpoint?: string;
  /** Without an endpoint: `requests` for all of them, `outside`, or `all` for both. */
  scope?: string;
  /** A place in `Report.slowest`. */
  request?: string;
  /** `hidden` or `shown`. */
  gems?: string;
  invert?: string;
  search?: string;
  /** Asks the flame graph to go to the widest match, once. */
  find?: string;
  zoom?: string;
  method?: string;
  file?: string;
  sort?: string;
  /** The timeline's range, in milliseconds from its start. */
  from?: string;
  to?: string;
  idle?: string;
  [label: `label:${string}`]: string | undefined;
}

export interface View {
  show(state: State): void;
  /** What takes the keyboard when the view opens. */
  focus?: HTMLElement;
  shortcuts?: Record<string, () => void>;
}

export type Content = Node | string | number | false | null | undefined | Content[];

export interface Column<Row> {
  title: string;
  /** Without one, the cell is text that wraps. */
  kind?: "number" | "chart";
  cell(row: Row): Content;
}

/** Nanoseconds by the key of an activity. */
export type Split = Record<string, number>;

export interface Kind {
  type: string;
  title: string;
  unit: string;
}
export interface Named {
  name: string;
  value: number;
}

export interface Line {
  place: string;
  method: string;
  in_gem: boolean;
}

export interface CostlyLine extends Line {
  value: number;
  callee: string | null;
  endpoint: string | null;
}

export interface Finding {
  kind: string;
  title: string;
  endpoint: string | null;
  subject: string | null;
  detail: string;
  remedy: string;
  line: Line | null;
  /** The title of a kind. */
  shown_by: string;
}

export interface Endpoint {
  name: string;
  requests: number | null;
  percentiles: number[] | null;
  split: Split;
}

export interface Summary {
  start_ms: number | null;
  duration: number;
  files: number;
  processes: number | null;
  ruby: string | null;
  modes: string[];
  achieved_hz: number;
  overhead: number;
  requests: number;
  gc: number;
  gvl: number | null;
  endpoints: Endpoint[];
  gvl_holders: Named[];
  /** One for each kind. */
  costs: {
    in_requests: boolean;
    total: number;
    lines: CostlyLine[];
    gems: Named[];
    methods: (Named & { file: string | null })[];
  }[];
}

export interface SlowRequest {
  name: string;
  request_id: string | null;
  /** Otherwise it is only among the slowest of its endpoint. */
  is_overall: boolean;
  pid: number;
  thread: string;
  start_ms: number;
  split: Split;
  /** Who held the GVL and locks longest while it waited. */
  holder: string | null;
  lock_holder: string | null;
  place: string | null;
  difference: string;
}

/** The operations of one name that a request made from one line. Times count from the request's start. */
export interface Step {
  kind: string;
  name: string;
  place: string;
  count: number;
  time: number;
  span: [number, number] | null;
}

export interface Resident {
  processes: number;
  rss: number;
  highest_peak: number | null;
  parts: Named[];
  forks: number;
  shared_with_parent: number;
  explanation: string;
}

export interface Retainer extends Named {
  path: string | null;
  line: Line | null;
}

export interface GrowingLine {
  line: Line;
  type: string;
  holder: string | null;
  times_ms: number[];
  sizes: number[];
}

export interface ProcessMemory {
  pid: number;
  host: string;
  times_ms: number[];
  /** A size for each time. They add up to the RSS. */
  parts: { name: string; sizes: number[] }[];
  lines: GrowingLine[];
}

export interface Change {
  name: string;
  file: string | null;
  line: number | null;
  endpoint: string | null;
  before: number;
  after: number;
  verdict: "grew" | "shrank" | "noise";
}

export interface Diff {
  unit: string;
  by: string;
  drift: number | null;
  endpoints: Change[];
  rows: Change[];
  queries: Change[];
  statements: Change[];
}

export interface SourceFile {
  path: string;
  warning: string | null;
  is_missing: boolean;
  lines: [number: number, text: string][];
  methods: [name: string, first: number, last: number][];
}

/** What the first screen needs. It is plain JSON. */
export interface Report {
  title: string;
  noun: string;
  kinds: Kind[];
  /** The views that have something to show, in order. */
  views: string[];
  has_stacks: boolean;
  hides_gvl_waits?: boolean;
  slowest: SlowRequest[];
  summary?: Summary;
  findings?: Finding[];
  warnings?: string[];
  memory?: Resident | null;
  retainers?: { total: number; rows: Retainer[] } | null;
  sources?: SourceFile[] | null;
  diff?: Diff;
  weights?: [endpoint: string | null, weight: number][];
  heading?: string;
  remarks?: string[];
}

export type MethodKind = "app" | "gem" | "native" | "runtime";
export interface Method {
  name: string;
  file: string;
  kind: MethodKind;
  gem: string;
}

export type Numbers = Uint8Array | Uint16Array | Uint32Array | Float64Array;

/** The rest. All but the names in `calls` is compressed. */
export interface Packed {
  numbers: Record<string, Numbers>;
  calls: {
    methods: [name: string, file: number, kind: MethodKind, gem: string][];
    files: string[];
    /** The first key is that of endpoints, and the first value of each stands for none. */
    labels: [key: string, values: string[]][];
    activities: string[];
    is_cut: boolean;
  };
  timeline: {
    start_ms: number;
    slot_ms: number;
    names: string[];
    activities: string[];
    lanes: { pid: number; id: string; name: string; busy: number; runs: number }[];
    has_dropped_lanes: boolean;
  };
  /** For each of the slowest requests. */
  steps: { rows: Step[]; omitted: number; is_folded: boolean }[];
  history: { processes: ProcessMemory[]; omitted: number };
}
