// Types that the probe's classic scripts and the runner's modules share.

/** A peek leaves the peaks since the last sample as they are. */
type ReadMeter = (peek: boolean, sample: ProbeSample) => Record<string, number | undefined>;

interface ProbeSample {
  values: Record<string, number>;
  /** Why a meter could not be read. One with nothing to read is in neither object. */
  failed: Record<string, string>;
  facts: Record<string, string>;
  memories: MemoryReading[];
}

/** One wasm memory's share of the meters. See `schema/record.py`. */
interface MemoryReading {
  number: number;
  module?: string;
  made_by?: string;
  limit?: number | null;
  belongs_to_ort: boolean;
  values: Record<string, number>;
}

interface StackInUse {
  /** That of the stack's memory, if it is known. */
  row?: MemoryRow;
  used: number;
}

interface MemoryRow {
  /** Counts a realm's memories from 1. */
  number: number;
  size: number;
  isShared: boolean;
  /** The file name of the first module that used it. */
  module?: string;
  /** The script that instantiated that module, where its file is not known. */
  madeBy?: string;
  /** Null if it cannot be found out. */
  limit?: number | null;
  /** JavaScript made it, and gave that limit. */
  isDeclared?: boolean;
  belongsToOrt?: boolean;
}

/** A heap as it was after warm-up. */
interface Baseline {
  memory: WebAssembly.Memory;
  row: MemoryRow;
  /** The address and size of each block, in order. */
  blocks: Uint32Array;
  /** For each block, the index of its words in `copy`; 0 if they are not there. */
  places: Uint32Array;
  /** Static data up to `start`, where the heap begins, and then the small blocks. */
  copy: Uint32Array;
  start: number;
  sessions: number[];
}

/** A file of the probe, with all that it has registered. */
interface ProbePart {
  file: string;
  /** Those that fail with it. If it has named none, all do. */
  meters: string[] | undefined;
}

// biome-ignore lint/complexity/noBannedTypes: it may be any function or class
type PageFunction = Function;
/** Hears of what a call returned, or of what it threw. */
type CallEnded = (outcome: any, hasFailed: boolean) => unknown;
type Observer = (result: any, self: any, args: any[]) => unknown;

interface Hook {
  part: ProbePart;
  /** Runs before the call, and may put stand-ins into `args`. */
  // biome-ignore lint/suspicious/noConfusingVoidType: most hooks have no return statement
  begin: (args: any[], self: any) => CallEnded | undefined | void;
  /** If the call returns a promise, it has ended when that settles. */
  awaits: boolean;
}

/** The inspector's `getEventListeners`. */
type ListListeners = (target: object) => Record<string, Array<{ listener: unknown }>>;

/** One kind of heap. A script in `probe/` adds it to `ortmemProbe.allocators`. */
interface Allocator {
  /** The bytes at the end of linear memory that it cannot hand out. */
  footSize: number;
  /** The bytes of the free chunk at which a walk ended. */
  topSize(words: Uint32Array, top: number): number;
  /** Where its state lies in a memory, if it is there. `known` is where it was last time. */
  recognise(words: Uint32Array, known?: number): number | undefined;
  /** Visits each chunk in order, and returns where they end. Throws if they do not add up. */
  walk(words: Uint32Array, state: number, visit: (chunk: number, size: number, inUse: boolean) => void): number;
}

/** `capacity` blocks of `size` bytes. `lists` are the indices of the words that begin its three lists of free blocks. */
type MimallocPage = { start: number; size: number; capacity: number; used: number; lists: number[] };
/** The pages in one of emmalloc's regions. Nothing if it is not one for pages. */
type MimallocLayout = (words: Uint32Array, from: number, to: number) => MimallocPage[] | undefined;

interface ProbeCore {
  allocators: Allocator[];
  facts: Record<string, string>;
  /** The function under one of the probe's wrappers. */
  unwrapped<T>(wrapper: T): T;
  /** Runs a file as a part of its own. */
  install(file: string, run: () => void): void;
  /** The part whose code is running. */
  part(): ProbePart;
  /** Runs some of a part's code. If that throws, the part has failed, and this returns nothing. */
  attempt<T>(part: ProbePart, run: (first: any, second: any) => T, first?: unknown, second?: unknown): T | undefined;
  /** For a function of the running part that the browser or the page will call: the same, through `attempt`. */
  guarded<T>(run: (first: any, second: any) => T): (first?: any, second?: any) => T | undefined;
  /** Names meters that fail with the running part, besides its own. With none, it only helps to explain a leak. */
  feeds(names: string[]): void;
  /** Adds a meter. If `read` throws, all of `names` are reported as failed. */
  meter(names: string[], read: ReadMeter): void;
  /** Records something that happened, such as the proof that a provider ran. */
  note(fact: string, value?: string): void;
  /** Sends something to ortmem at once. */
  notify(kind: string, content: unknown): void;
  /** The JSON of some rows, or of none. */
  json(rows: unknown): string;
  /** Tries again to find the classes that `withClass` waits for. A worker gets some only after the probe has run. */
  installClasses(): void;
  /** Calls `install` with one of the browser's global classes, once the realm has it. */
  withClass(name: string, install: (api: any) => void): void;
  /** Adds a meter of things that count until they are collected. Returns the function that adds one. */
  holding(
    meter: string,
    sizeOf: (thing: any, about: any) => number,
  ): (thing: object, what: string, about?: unknown) => void;
  sample(peek?: boolean): ProbeSample;
  on(event: string, listener: (first: any, second: any) => void): void;
  emit(event: string, first?: unknown, second?: unknown): void;
  /** An event from outside. `measure/collectors.py` says which comes when. */
  signal(name: string): void;
  signals: Set<string>;
  /** Adds something that is too costly for every sample, and is read once, after the last step. */
  detail(name: string, read: () => object[]): void;
  details(names: string[]): object[];
}

/** Something whose origin is followed. Its functions get the thing at the end, and must not close over it. */
interface Made {
  what: string;
  /** What the browser holds it as, if it is a callback. */
  heldAs?: string;
  /** If it belongs to a new node that is on the page: the selector of the element that gained that. */
  list?(): string | undefined;
  /** 0 from either of these means that it has ended. */
  count?: (thing: any) => number;
  size?: (thing: any) => number;
}

/** The bytes of a block of texels, and how many it has across and down. */
type TexelBlock = [bytes: number, across?: number, down?: number];

interface TextureShape {
  width: number;
  height: number;
  /** Or its layers, which unlike a depth do not halve with each level. */
  depth?: number;
  is3d?: boolean;
}

/** Something that will call the page's code again. */
interface WorkTask {
  kind: string;
  /** The step that waits for it. */
  step: number;
  /** Stands for the stack that started it. */
  site: number;
  delayMs: number;
  /** When a timer is due that is too long to wait for without a reason. */
  farOffUntil?: number;
  hasEnded: boolean;
}

/** A place in the code, and the tasks that it started in this step. */
interface WorkSite {
  kind: string;
  count: number;
  last: number;
  /** The last was started by another task's callback. */
  hasParent: boolean;
}

interface WorkState {
  /** The kinds of the step's tasks that have not ended. */
  pending: string[];
  /** Rises whenever one of them begins or calls back. */
  moves: number;
  /** Some task, the step's or not, is more than a timer or a frame. */
  is_working: boolean;
  /** There is no task at all, in the background or far off either. */
  is_dormant: boolean;
}

/** A timer, sound or animation. One that has no end has no `ms`, and one whose end is not known has 0. */
interface Deferred {
  kind: string;
  ms?: number;
  period_ms?: number;
}

/** What a realm has done since the step began, and what may still come. */
interface LateState {
  pending: string[];
  counts: Record<string, number>;
  deferred: Deferred[];
  /** The longest delay among the background's timers that have fired since the last question. */
  tick_ms: number;
  /** Nothing is known that would make it act by itself within seconds. */
  is_dormant: boolean;
}

interface Work {
  /** `entry` is the function through which the page's call came into the probe. */
  start(kind: string, delayMs?: number, entry?: PageFunction): WorkTask;
  /** Its callback is about to run, and what that starts belongs where it does. */
  resume(task: WorkTask): void;
  end(task?: WorkTask): void;
  runsInBackground(): boolean;
  /** Counts an event by which late work can be known, such as a message. */
  notice(event: string): void;
  /** Each lists what is left of one kind of thing that the step has started. */
  deferred: Array<() => Deferred[]>;
  hasOpenedSocket?: boolean;
  /** Waits until the messages that have reached the realm were handled. */
  deliverMessages?: () => Promise<unknown>;
}

/** What a realm saw of a step. */
interface StepSigns {
  code_ran: boolean;
  background_ran: boolean;
  changed?: boolean;
  had_input?: boolean;
  /** It started a task. */
  worked: boolean;
}

/** With what the other files of the probe add. */
/** Comes with the event "instance". */
interface Instantiated {
  instance: WebAssembly.Instance;
  exports: Record<string, any>;
}

interface Probe extends ProbeCore {
  /** Calls `seen` after each successful call or construction of `owner[name]`. "get data" names a getter. */
  observe(owner: any, name: string, seen: Observer): void;
  /** The same for a function that returns a promise, once that is fulfilled. */
  observeAsync(owner: any, name: string, seen: Observer): void;
  /** Calls `begin` before each call, and what that returns after it, whether it failed or not. */
  intercept(owner: any, name: string, begin: Hook["begin"]): void;
  interceptAsync(owner: any, name: string, begin: Hook["begin"]): void;
  /** Makes one of the page's calls, between hooks. */
  call(hooks: Hook[], original: PageFunction, self: unknown, args: any[], newTarget?: PageFunction): any;
  /** The same for a caller that always awaits the result. It gets its own promise, since a new one would come later. */
  callAwaited(hook: Hook, original: PageFunction, self: unknown, args: any[]): unknown;
  /** A wrapper to give to the browser in place of one of the page's callbacks. */
  callback(hooks: Hook[], callback: PageFunction): PageFunction;
  /** A stand-in for an object. `heard` gets each property that is read, and returns what the reader is to get. */
  overhear(object: unknown, heard: (key: string | symbol, value: any) => unknown): unknown;
  /** Before a call. After it, the result has the options that the browser read from this argument. */
  options(args: any[], index: number): Record<string | symbol, any>;
  /** Before a call. After it, the result has the string or the number that the browser made of this argument. */
  primitive(args: any[], index: number): { value: any };
  /** The browser's own timer. A realm that has none does not wait. */
  after(milliseconds: number, run: () => unknown): void;
  /** Waits until the realm has been back in its event loop. */
  turn(): Promise<void>;
  decode(bytes: Uint8Array, encoding: string): string;
  /** A number for a text such as a stack. Keeping the text would add to the heap that is being measured. */
  hashOf(text: string): number;
  /** Those on the global object. */
  countListeners(list: ListListeners): number;
  /** Where `fetch` would go with this, if that can be told without running the page's code. */
  addressOf(asked: unknown): { href: string; origin: string; pathname: string } | undefined;
  /** A property's value, unless it has a getter. */
  fieldOf(object: object, key: string): unknown;
  /** With so many mipmap levels, or as many as it can have. */
  textureSize(shape: TextureShape, block: TexelBlock, levels?: number): number;
  webglBlock(format: number, formatName: string, typeName: string): TexelBlock;
  work: Work;
  /** All that is under way goes to the background. */
  beginStep(): void;
  /** Until the next step ends, changes of the document are counted as events. */
  beginRest(): void;
  lateState(): LateState;
  workState(ignoresLoops: boolean): Promise<WorkState>;
  /** Sends the step's work to the background, now and whenever the same code starts it again. Returns its kinds. */
  abandonWork(): string[];
  /** Outside a step: the loops that are going on are clocks or animations. */
  rememberLoops(): void;
  endStep(): StepSigns;
  /** While a leak is explained, takes the stack. It ends when `thing` is collected, or the result is called. */
  origin(meter: string, made: Made, thing?: object): (() => void) | undefined;
  /** Has the inspector report the stack, and returns the name that it reports it by. */
  reportStack(): string;
  /** That of an element which was on the page as tracing began. */
  selectorOf(node: Node): string;
  startTracing(source: string): string;
  markStep(): void;
  stepMarks: object[];
  stopTracing(): object[];
  things: Record<string, WeakRef<object>>;
  /** Takes, by the address of a script, the messages that each of its workers has taken. */
  queuedMessages(taken: Record<string, number[]>): number;
  /** An instance whose stack can be read only if the inspector gives its globals to `useGlobals`. */
  nextInstance(): WebAssembly.Instance | undefined;
  useGlobals(instance: WebAssembly.Instance, globals: Array<{ type: string; value: number }>): void;
  /** The bytes of a module's stack that are in use, unless it is ort's or is not known. */
  stackInUse(memory: WebAssembly.Memory): number | undefined;
  controls(): Array<{ kind: string; selector: string; label: string }>;
  /** Hears of a call into ort, and gives what is to hear of its result. */
  aroundOrt?(name: string, module: any, args: any[]): ((result: unknown) => void) | undefined;
  measureHeap(memory: WebAssembly.Memory): { live: number; span: number } | undefined;
  /** The bytes must begin at a multiple of 4. */
  crc32(bytes: Uint8Array): string;
  /** In base64, a part of a model that was kept after the signal "keep-models". */
  modelPart(which: [crc32: string, start: number, end: number]): Promise<string>;
  /** Objects from which the inspector can go on to others. Each function reads a global variable. */
  roots(variables: Array<() => unknown>, listListeners: ListListeners): unknown[];
  watchContainer(container: object, name: string, isAGuess: boolean): void;
  /** With `isSetLater`, its framework assigns it, after a call that `calledWith` hears of. */
  watchField(owner: object, name: string, key: string, isSetLater: boolean): void;
  /** `value` is what a variable holds now, and each name stands for a place that may assign that variable. */
  watchAssignments(value: object, names: string[]): void;
  /** These two are the conditions of breakpoints. */
  calledWith(args: Iterable<unknown>): false;
  assigning(name: string, value: unknown): false;
  heardWatches(): object[];
  endWatches(): object[];
  /** The functions that the modules of some memories export, or null if those are too many to list. */
  exportsOf(numbers: number[]): unknown[] | null;
  /** Starts to follow the blocks of some memories, by number. */
  followBlocks(numbers: number[]): void;
  /** Begins a step in which the debugger looks for the statements that call wasm. */
  markSearchedStep(): void;
  /** The condition of a breakpoint. It is true only where that search is to go on. */
  enteredWasm(): boolean;
  followedBlocks(): object[];
  memories(): WebAssembly.Memory[];
  ortStacks(): StackInUse[];
  /** Those, and the shared ones that only a view keeps alive. */
  memoryRows(): Array<[WebAssembly.Memory | undefined, MemoryRow]>;
  /** The word at which a heap's allocator keeps its state. */
  stateOf(memory: WebAssembly.Memory): number;
  emmalloc: Allocator & { underMimalloc(words: Uint32Array): number | undefined };
  mimallocLayouts: MimallocLayout[];
  baselines(): Baseline[];
  /** For a memory of ort's: the addresses of its sessions, and of its stack's upper end. */
  ortState(row: MemoryRow): { sessions: number[]; stackBase?: number } | undefined;
  /** Whether a create or a run is under way. */
  isInsideOrt(): boolean;
  /** The browser's own function, whose use counts as none of the page's. */
  createObjectURL(blob: Blob): string;
  /** Lets the page's finalizers run. */
  finalize(): Promise<void>;
  /** Waits until a document has been rendered once more, which a hidden one never is. */
  render(): Promise<void>;
  /** Those of the memories that hold a heap which an allocator recognises. */
  heaps(): WebAssembly.Memory[];
  /** Visits each chunk of a heap in order, and returns where they end. Throws unless it is one. */
  walk(memory: WebAssembly.Memory, visit: (chunk: number, size: number, inUse: boolean) => void): number;
  /** With `below`, only the frames under that function's, where the engine can leave the others out. */
  stack(depth?: number, below?: PageFunction): string;
  packStacks(rows: Array<[string, { count: number; bytes: number }]>): object;
  /** When tracing: takes the stack. Call the result with 1 once the thing exists, and with -1 when it ends. */
  remember(meter: string, bytes: number): ((sign: 1 | -1) => void) | undefined;
  /** The type and text of the C++ exception at an address, if there is one. */
  explain(thrown: number): string | undefined;
}

declare var ortmemProbe: Probe;
// Only the files that `measure/probe.py` joins have these.
declare const realm: typeof globalThis;
declare const safe: typeof import("./probe/safe.js").safe;
declare const dom: typeof import("./probe/dom.js").dom;
declare const WeakTable: typeof import("./probe/weak-table.js").WeakTable;
type WeakTable<K extends object, V> = import("./probe/weak-table.js").WeakTable<K, V>;

declare var ortmemNotify: ((message: string) => void) | undefined;
declare var ort: any;
declare var Float16Array: any;

interface Performance {
  memory?: { usedJSHeapSize: number };
}

interface FeedPlan {
  name: string;
  type: string;
  dims: number[];
  symbols: Array<string | null>;
  guessed_axes: number[];
  fill: "random" | "constant" | "range" | "values" | "file";
  value: any;
  url: string | null;
  offset: number;
}

interface ModelPlan {
  url: string;
  externalData: Array<{ path: string; data: string }>;
  feeds: FeedPlan[];
  fetches: string[];
  feedback: Record<string, string>;
  /** Of each named dimension. */
  sizes: Dims;
  formulas: Record<string, { parts: Record<string, number>; constant: number }>;
  /** Shapes by input, to try in turn if the guessed ones fail. */
  alternatives: Array<Record<string, number[]>>;
}

/** What the server tells a page about its trial. */
interface TrialConfig {
  build: { base: string; script: string; module: string | null };
  workload: string;
  model: ModelPlan;
  models: Record<string, ModelPlan>;
  provider: string;
  threads: number;
  proxy: boolean;
  options: Record<string, any>;
  params: Record<string, any>;
  seed: number;
  instrument: "count" | "trace" | "nodes" | "time" | null;
  isBuiltIn: boolean;
}

/** Steps that the page may take without being asked again. See `measure/subject.py`. */
interface Stretch {
  first: number;
  last: number;
  sampling: "wait" | "grid" | "ends" | "none";
  step_fails: boolean;
}

type Dims = Record<string, number>;

interface ModelContext {
  model: { url: string; inputs: FeedPlan[]; outputs: string[] };
  sessionOptions(options?: object): Record<string, any>;
  createSession(options?: object, model?: string | Uint8Array): Promise<any>;
  feeds(dims?: Dims, names?: string[]): Record<string, any>;
  run(session: any, dims?: Dims, outputs?: Record<string, any>): Promise<Record<string, any>>;
  runWith(session: any, inputs: Record<string, any>, fetches?: string[]): Promise<Record<string, any>>;
  release(session: any): Promise<void>;
}

/** What a workload's `setup`, `step` and `teardown` receive. docs/reference/scenarios.md#workloads describes each member. */
interface Context extends ModelContext {
  models: Record<string, ModelContext>;
  ort: any;
  provider: string;
  params: Record<string, any>;
  build: TrialConfig["build"];
  mark(phase: string): Promise<void>;
  report(name: string, figure: number): void;
}

interface Workload {
  setup?(ctx: Context): unknown;
  step(ctx: Context, i: number): unknown;
  teardown?(ctx: Context): unknown;
}

// Charts, in reports and on the live page.

interface Units {
  unit(size: number): { name: string; bytes: number };
  size(size: number): string;
  count(value: number): string;
}

interface ChartLine {
  meter: string;
  panel: string;
  label: string;
  /** A CSS variable. */
  colour: string;
  counts: boolean;
  /** It is read at only some of the samples. */
  isSparse: boolean;
}

/** Each list but `lines` and `limits` has a member for each sample. */
interface Timeline {
  lines: ChartLine[];
  x: number[];
  xTitle: string;
  steps: number[];
  phases: string[];
  /** By meter. Null where it was not read. */
  series: Record<string, Array<number | null>>;
  limits: Array<{ meter: string; name: string; value: number }>;
  warmupEnd: number | null;
  /** When each was created. */
  sessions?: Array<{ x: number; name: string; model: string }>;
  /** Where and how it ended early. */
  failure?: { x: number; verdict: string } | null;
}

interface LeakGrowth {
  title: string;
  counts: boolean;
  steps: number[];
  gains: number[];
  /** Of the trial that this one is compared with. */
  base?: { steps: number[]; gains: number[] };
  /** It may be no leak. */
  isUnjudged?: boolean;
}

interface HeapMap {
  source: string;
  size: number;
  /** The bytes that each member of `used` stands for. */
  cell: number;
  /** Where the chunks start and end. */
  start: number;
  top: number;
  used: number[];
}

type FlameNode = [frame: number, weight: number, children: FlameNode[]];

/** The data of each kind of chart in a report. */
interface ReportCharts {
  timeline: Timeline;
  growth: LeakGrowth;
  nodes: Array<[node: string, op: string, bytes: number]>;
  sizes: FitChart;
  heaps: Array<HeapMap & { title: string }>;
  flame: { frames: Record<number, [label: string, kind: string]>; counts: boolean; noun: string; root: FlameNode };
}

interface Charts {
  colour(variable: string, opacity?: number): string;
  plain(text: string): string;
  /** Draws into the figure of `parent` that has this title, which is made if need be. */
  plot(parent: HTMLElement, title: string, traces: object[], layout: Record<string, any>): void;
  timeline(parent: HTMLElement, data: Timeline): void;
  growth(parent: HTMLElement, data: LeakGrowth): void;
  whenThemeChanges(redraw: () => void): void;
}

declare var Plotly: any;
declare var ortmemUnits: Units;
declare var ortmemCharts: Charts;
interface FitChart {
  title: string;
  grow: string;
  budget: number | null;
  points: Array<[size: number, peak: number, fits: boolean]>;
  /** The least size that did not take all its steps. */
  stopped: number | null;
}

declare var ortmemCurves: {
  fit(parent: HTMLElement, chart: FitChart): void;
  nodes(parent: HTMLElement, levels: ReportCharts["nodes"]): void;
};
declare var ortmemHeapMap: (parent: HTMLElement, title: string, heap: HeapMap) => void;
declare var ortmemFlame: (parent: HTMLElement, flame: ReportCharts["flame"]) => void;

// The live page.

interface HandSample {
  step: number;
  phase: string;
  time: number;
  /** By source, then by meter. */
  values: Record<string, Record<string, number>>;
  memories: MemoryReading[];
  failed: Record<string, string>;
  /** The workers that did not answer. */
  silent: string[];
  created: boolean;
  click?: boolean;
  thrown?: { cause: string; text: string; during?: string };
}

interface LiveConfig {
  format: number;
  config: TrialConfig;
  /** The workload's. */
  folder: string;
  isServed: boolean;
  isGuessed: boolean;
  /** The meters whose growth is told. */
  growing: Record<string, { title: string; counts: boolean; floor: number }>;
  lines: ChartLine[];
  trial: { warmup: number; expect: { step_fails: boolean } };
  build: object;
  /** The declared maximum of each wasm file that defines its own memory. */
  limits: Record<string, number>;
}
