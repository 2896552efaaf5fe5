const channel = new MessageChannel();
const pending = new Map();
let requests = 0;

channel.port2.onmessage = ({ data }) => {
  pending.get(data)();
  // fix: pending.delete(data);
};

export default function step() {
  return new Promise((resolve) => {
    pending.set(++requests, resolve); // fault
    channel.port1.postMessage(requests);
  });
}
