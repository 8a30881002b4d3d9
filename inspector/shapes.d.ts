// The answers of the HTTP API, which docs/inspector-api.md describes. Only the type checker reads this file.

export interface Ref {
  id: number;
  label?: string;
  state?: "dead" | "not_loaded";
  types: string[];
  children?: number;
}
export interface Cell {
  text: string;
  exact?: boolean;
  entity?: Ref;
}
export interface Row {
  target?: Ref;
  cells: Cell[];
}
export interface Value {
  type: string;
  total: number;
  rows: Row[];
}
export interface Field {
  name: string;
  type: string;
  names?: string[];
}
export interface Type {
  name: string;
  kind: "component" | "tag" | "object" | "buffer" | "link" | "links";
  fields: Field[];
  count: number;
  saved: boolean;
  inverse?: string;
  prefab?: boolean;
  bytes?: number;
}
export interface LogEntry {
  number: number;
  frame: number;
  level: "error" | "warning" | "reload";
  text: string;
  count: number;
}
export interface Status {
  run: string;
  script?: string;
  read_only: boolean;
  frame: number;
  entities: number;
  bytes: number;
  lua_bytes: number;
  schema: number;
  paused: boolean;
  next_system?: string;
  recording?: { budget: number; every: number; bytes: number; count: number; first: number; last: number };
  log: LogEntry[];
}
export interface Entity extends Ref {
  cluster?: number;
  hidden?: boolean;
  values: Value[];
  more?: boolean;
}
export interface Graph {
  nodes: (Ref & { depth: number })[];
  edges: { from: number; to: number; type: string; cells: Cell[] }[];
  more: { id: number; type: string; direction: "in" | "out"; count: number }[];
  total?: number;
  held?: number;
}
export interface QueryRows {
  columns: { title: string; field?: string }[];
  rows: { entity: Ref; cells: Cell[] }[];
  total: number;
  plan: string;
  held?: number;
}
export interface System {
  name: string;
  phase: string;
  phase_position: number;
  position: number;
  enabled: boolean;
  failed: boolean;
  calls: number;
  seconds: number;
  path: string;
  reason?: string;
  share?: number;
  source?: { file: string; line: number; first: number; lines: string[] };
  times: number[];
}
export interface Difference {
  kind: string;
  entity?: Ref;
  place: string;
  before?: string;
  after?: string;
}
export interface Evaluation {
  output: string[];
  results: Cell[];
  error?: string;
  line?: number;
}

export interface Reads {
  status: Status;
  types: { types: Type[]; total: number };
  entities: { entities: Ref[]; more: boolean };
  entity: Entity;
  sources: { values: Value[] };
  graph: Graph;
  query: QueryRows;
  systems: { systems: System[]; sample: number; more: boolean };
  names: { names: string[] };
  differences: { from: number; to: number; differences: Difference[]; total: number };
}
export interface Changes {
  edit: { id?: number };
  eval: Evaluation;
  time: Status;
}

export type Params = Record<string, string | number | boolean | undefined>;
export type Get = <Route extends keyof Reads>(route: Route, params?: Params) => Promise<Reads[Route]>;

/** A part of the page that fetches what it shows. */
export interface View {
  element: HTMLElement;
  /** The fewest milliseconds between two refreshes. */
  interval: number;
  /** Draws what is known, without waiting for the game. */
  draw(): void;
  refresh(get: Get): Promise<void>;
  focus?(): void;
}
