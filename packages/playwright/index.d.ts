import type { Page, TestType } from "@playwright/test";

/** Bytes or a count; or a size with its unit, such as "256 MiB". */
export type Size = number | string;

export interface LeakOptions {
  /** Measured steps. By default, as many as the verdict needs. */
  steps?: number;
  /** Steps before those. Default: 10. */
  warmup?: number;
  /** Known leaks: the most per step, by meter. */
  allow?: Record<string, Size>;
  /** A check in ortmem.toml, whose steps, budgets and accepted causes then apply. */
  check?: string;
  /** The ids of causes that are meant, as a failure names them. */
  accept?: string | string[];
  /** The only meters to judge. */
  meters?: string[];
  /** Trace a leak to its line, in a few more steps. Default: true. */
  explain?: boolean;
  /** The answer to each confirm() and prompt() that the test does not answer. */
  dialog?: "accept" | "dismiss";
  /** Patterns of uncaught errors and failed loads that are harmless. */
  ignoreErrors?: string[];
  /** Seconds for which the work that an action sets going is waited for. Default: 60. */
  timeout?: number;
  /** Seconds after which the check ends as inconclusive. Default: 900, and none with `steps`. */
  timeLimit?: number;
}

export interface Cause {
  id: string;
  accepted: boolean;
  what: string;
  meter: string;
  source: string | null;
  owner: string | null;
  bytes_per_step: number | null;
  count_per_step: number | null;
  made_at: Array<{ function: string | null; file: string; line: number }>;
  held_by: string[];
  kept_at: { function: string | null; file: string; line: number } | null;
  selector: string | null;
  remedy: string | null;
}

/** A result as ortmem's JSON has it. */
export interface Result {
  verdict: string;
  leaks: Record<string, number>;
  peak: Record<string, number>;
  final: Record<string, number>;
  causes: Cause[];
  findings: string[];
  [key: string]: unknown;
}

/** The memory of a page, its frames and its workers. Each check attaches its report to the test. */
export interface Memory {
  /** Repeats an action, and fails unless the verdict is clean or the leak is allowed. */
  assertNoLeak(action: (page: Page) => unknown, options?: LeakOptions): Promise<Result>;
  /** Fails if a meter has passed its size at any time, or could not be read. */
  assertPeak(budgets: Record<string, Size>): Promise<Result>;
  /** Waits until the application is at rest, and gives each meter that can be read. */
  sample(phase?: string): Promise<Record<string, number>>;
}

/** Playwright Test's `test`, with the `memory` fixture. */
export function withMemory<T extends {}, W extends {}>(base: TestType<T, W>): TestType<T & { memory: Memory }, W>;
