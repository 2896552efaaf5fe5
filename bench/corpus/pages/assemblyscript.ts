// The module that assemblyscript.js calls. This is AssemblyScript, whose compiler wants the ending .ts.

export function record(length: i32, step: i32): Float32Array {
  const samples = new Float32Array(length);
  for (let index = 0; index < length; index++) {
    const level: i32 = 1 + ((index + step) % 97);
    samples[index] = <f32>level;
  }
  return samples;
}

export function total(samples: Float32Array): f64 {
  let sum: f64 = 0;
  for (let index = 0; index < samples.length; index++) sum += samples[index];
  return sum;
}
