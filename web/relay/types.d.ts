/** Where an agent is. */
interface Place {
  /** `page`, or its parent's and a number: `page/1/2`. */
  id: string;
  channel: string;
  probe: string;
  /** Of a worker's own script, unless that is a blob. */
  address?: string;
  /** Those that its maker's probe has had. */
  signals?: string[];
  /** Of an application's page: the answer to its dialogs, and where it goes when the trial has ended. */
  dialog?: string | null;
  lobby?: string;
}

declare var ortmemPlace: Place;

interface AgentMessage {
  id?: string;
  started?: string;
  ended?: boolean;
  fact?: [string, string | object];
  question?: number;
  answer?: unknown;
}

declare var TestUtils: { gc(): Promise<void> } | undefined;

interface Probe {
  collectAndSample(): Promise<ProbeSample>;
  /** Calls a method of the probe in the page and in each worker. */
  relay(call: [method: string, argument: unknown]): Promise<object>;
  reload(): void;
}
