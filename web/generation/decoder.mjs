// Runs an exported decoder as an application does: each run gets the new tokens, and the cache of those before.

const TOKENS = /^(decoder_)?input_ids$|^inputs_embeds$/;
const MASK = /^(decoder_)?attention_mask$/;
const POSITIONS = /^(decoder_)?position_ids$|^cache_position$/;
const CACHE = /^past(_key_values)?(?=[._])/;
const OF_THE_ENCODER = /[._](encoder|cross)([._]|$)/;

/** The axis along which an input grows; -1 for a state of fixed size. @param {FeedPlan} input */
const growingAxis = ({ symbols, guessed_axes }) => {
  const named = symbols.findLastIndex((name) => name && !/batch/i.test(name));
  return named >= 0 ? named : (guessed_axes.findLast((axis) => axis > 0) ?? -1);
};

/** The token that is rated highest at the last position. @param {any} logits */
export function likeliest({ data, dims }) {
  const last = data.subarray(data.length - dims.at(-1));
  let best = 0;
  for (let token = 1; token < last.length; token++) if (last[token] > last[best]) best = token;
  return best;
}

export class Decoder {
  #ctx;
  #tokens;
  /** @type {Map<string, FeedPlan>} The input that each output is the next value of. */
  #cached;
  /** @type {Record<string, any>} The inputs that the next run gets as they are. */
  #carried = {};
  /** @type {number[]} All tokens so far. */
  #sequence = [];
  /** @type {any} */
  session;

  /** @param {Context} ctx */
  constructor(ctx) {
    const { inputs, outputs } = ctx.model;
    const tokens = inputs.findLast(({ name }) => TOKENS.test(name));
    if (!tokens) {
      const names = inputs.map(({ name }) => name).join(", ");
      throw new Error(`generate needs a decoder, with an input named input_ids or inputs_embeds. This has: ${names}.`);
    }
    this.#ctx = ctx;
    this.#tokens = tokens;
    this.#cached = new Map();
    for (const input of inputs.filter(({ name }) => CACHE.test(name))) {
      const names = ["present", "present_key_values"].map((start) => input.name.replace(CACHE, start));
      const output = names.find((name) => outputs.includes(name));
      if (output) this.#cached.set(output, input);
      else if (!OF_THE_ENCODER.test(input.name)) throw new Error(`No output of the model feeds "${input.name}".`);
    }
  }

  /** @param {Context} ctx */
  static async create(ctx) {
    const decoder = new Decoder(ctx);
    const onTheGpu = Object.fromEntries([...decoder.#cached.keys()].map((name) => [name, "gpu-buffer"]));
    const staysOnTheGpu = ctx.provider === "webgpu" && decoder.#cached.size;
    decoder.session = await ctx.createSession(staysOnTheGpu ? { preferredOutputLocation: onTheGpu } : {});
    return decoder;
  }

  /** So many seeded tokens. @param {number} length */
  prompt(length) {
    const { name, value, fill } = this.#tokens;
    const bound = name !== "inputs_embeds" && fill === "random" ? value : 2;
    return Array.from({ length }, (_, index) => (7919 * (index + 1)) % bound);
  }

  /** Starts a sequence with an empty cache. @param {Record<string, any>} [encoded] inputs that an encoder has made */
  begin(encoded = {}) {
    const ctx = this.#ctx;
    this.end();
    const others = ctx.model.inputs.filter(
      ({ name }) => !TOKENS.test(name) && !MASK.test(name) && !POSITIONS.test(name),
    );
    const unknown = Object.keys(encoded).find((name) => !ctx.model.inputs.some((input) => input.name === name));
    if (unknown) throw new Error(`The decoder has no input "${unknown}" for the other model's output.`);
    const cached = [...this.#cached.values()];
    // What lies along the encoder's output, such as its mask, has to be as long.
    const frames = others.find(({ name }) => name === "encoder_hidden_states")?.symbols[1];
    const dims = frames && encoded.encoder_hidden_states ? { [frames]: encoded.encoder_hidden_states.dims[1] } : {};
    const names = others.filter((input) => !cached.includes(input) && !(input.name in encoded)).map(({ name }) => name);
    this.#carried = { ...ctx.feeds(dims, names), ...encoded };
    for (const input of cached) this.#carried[input.name] = this.#zeros(input, 0);
  }

  /** Runs the next tokens. @param {number[]} tokens @returns {Promise<any>} the logits */
  async feed(tokens) {
    const takesOne = this.#tokens.dims[1] === 1 && !this.#tokens.symbols[1];
    for (const token of takesOne ? tokens.slice(0, -1) : []) await this.#run([token]);
    return this.#run(takesOne ? tokens.slice(-1) : tokens);
  }

  /** Gives up the cache. */
  end() {
    for (const tensor of Object.values(this.#carried)) if (tensor.location === "gpu-buffer") tensor.dispose();
    this.#carried = {};
    this.#sequence = [];
  }

  /** @param {number[]} added */
  async #run(added) {
    const { inputs, outputs } = this.#ctx.model;
    const past = this.#cached.size ? this.#sequence.length : 0;
    this.#sequence = this.#sequence.concat(added);
    // A decoder that was exported without a cache gets the whole sequence each time.
    const tokens = this.#sequence.slice(past);
    const feeds = { ...this.#carried };
    for (const input of inputs) {
      const { name } = input;
      if (name === "inputs_embeds") feeds[name] = this.#zeros(input, tokens.length, 1);
      else if (TOKENS.test(name)) feeds[name] = this.#rows(input, tokens);
      else if (MASK.test(name)) feeds[name] = this.#rows(input, new Array(past + tokens.length).fill(1));
      else if (POSITIONS.test(name))
        feeds[name] = this.#rows(
          input,
          tokens.map((_, index) => past + index),
        );
      else if (name === "use_cache_branch") feeds[name] = new this.#ctx.ort.Tensor("bool", [past > 0], input.dims);
    }
    const logits = outputs.includes("logits") ? "logits" : outputs[0];
    const results = await this.#ctx.runWith(this.session, feeds, [logits, ...this.#cached.keys()]);
    for (const [output, { name }] of this.#cached) {
      // The encoder's part is made once, in the first run. Later ones give it back empty.
      const isKept = past > 0 && OF_THE_ENCODER.test(name);
      const dropped = isKept ? results[output] : this.#carried[name];
      if (!isKept) this.#carried[name] = results[output];
      if (dropped.location === "gpu-buffer") dropped.dispose();
    }
    return results[logits];
  }

  /** The same values for each member of the batch. @param {FeedPlan} input @param {number[]} values */
  #rows({ type, dims }, values) {
    const shape = [...dims.slice(0, -1), values.length];
    const all = new Array(shape.reduce((product, size) => product * size) / values.length).fill(values).flat();
    return new this.#ctx.ort.Tensor(type, type === "int64" ? all.map(BigInt) : all, shape);
  }

  /** @param {FeedPlan} input @param {number} length along `axis` @param {number} [axis] */
  #zeros(input, length, axis = growingAxis(input)) {
    const shape = axis < 0 ? input.dims : input.dims.with(axis, length);
    const count = shape.reduce((product, size) => product * size);
    const { Tensor } = this.#ctx.ort;
    if (input.type !== "float16") return new Tensor(input.type, new Array(count).fill(0), shape);
    try {
      return new Tensor(input.type, new Uint16Array(count), shape);
    } catch {
      return new Tensor(input.type, new Float16Array(count), shape);
    }
  }
}
