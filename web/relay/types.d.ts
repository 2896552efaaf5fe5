/** What the server tells `relay.js`. */
declare var ortmemCarried: {
  /** Empty in the page. */
  id: string;
  /** The probe's own. */
  address: string;
  channel: string;
  cues: string[];
};
declare var TestUtils: { gc(): Promise<void> } | undefined;

interface Probe {
  /** Calls a method of the probe in the page and in each worker. */
  relay(call: [method: string, argument: unknown]): Promise<object>;
  reload(): void;
}
