// The page and the worker both leak here, through a package.
import { Tensor } from "onnxruntime-common";

const tensors = [];

export function remember(size) {
  const tensor = new Tensor("float32", Array.from({ length: size }, Math.random));
  tensors.push(tensor);
  return URL.createObjectURL(new Blob([tensor.data]));
}
