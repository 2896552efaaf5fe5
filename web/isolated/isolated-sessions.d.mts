/** An `ort.Tensor` whose data is on the CPU, or any object with these three members. */
export interface TensorLike {
  readonly type: string;
  readonly data: ArrayBufferView | readonly string[];
  readonly dims: readonly number[];
}

export interface Settings<T> {
  /** The address of an onnxruntime-web bundle, such as `ort.wasm.min.mjs` or `ort.min.js`. */
  ort: string | URL;
  /** Laid over `ort.env` in each worker. By default there is one thread, and the wasm files lie beside the bundle. */
  env?: {
    wasm?: { wasmPaths?: string | Record<string, string | URL>; [key: string]: unknown };
    [key: string]: unknown;
  };
  /** With `ort.Tensor`, outputs are of that class. */
  Tensor?: new (
    type: never,
    data: never,
    dims: readonly number[],
  ) => T;
}

export interface Handover {
  /** Moves the given buffers to the worker, which leaves them empty here. Otherwise they are copied. */
  transfer?: boolean;
}

export interface Session<T = TensorLike> {
  readonly group: string;
  readonly inputNames: readonly string[];
  readonly outputNames: readonly string[];
  /** Waits for the earlier calls of its group. `fetches` are the outputs to return; by default, all. */
  run(feeds: Record<string, TensorLike>, fetches?: readonly string[], handover?: Handover): Promise<Record<string, T>>;
  /** Ends the group's worker if this is its last session. A second call does nothing. */
  release(): Promise<void>;
}

export interface Sessions<T = TensorLike> {
  /** `options` are those of `InferenceSession.create`. With no `group`, the session gets one of its own. */
  create(
    model: string | URL | ArrayBuffer | Uint8Array,
    options?: object & { externalData?: readonly unknown[]; [key: string]: unknown },
    placement?: Handover & { group?: string },
  ): Promise<Session<T>>;
  /** The names of the groups that have a worker. */
  groups(): string[];
  /** Ends one group, or all, at once. What is pending rejects. */
  close(group?: string): void;
}

export function isolate<T = TensorLike>(settings: Settings<T>): Sessions<T>;
