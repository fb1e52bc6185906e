// The benchmark's work in a page. Times are in microseconds.

import { findFunction } from "./node_modules/vlan-web/vlan.js";
import { Guest } from "./emulator.js";

const MESSAGE = new Uint8Array(64);

/** Calls `step` until time is up, and gives what each call took. */
async function repeat(seconds, step) {
  const [end, times] = [performance.now() + seconds * 1000, []];
  for (let start; (start = performance.now()) < end; ) {
    await step();
    times.push((performance.now() - start) * 1000);
  }
  return times;
}

/** `peer` is one of our streams, or a data channel dressed as one. */
export function lockstep(peer, seconds) {
  return repeat(seconds, async () => {
    await peer.write(MESSAGE);
    for (let heard = 0; heard < MESSAGE.length; ) heard += (await peer.read()).length;
  });
}

/** Megabytes a second, in each direction. */
export async function bulk(peer, seconds) {
  const [chunk, start] = [new Uint8Array(16384), performance.now()];
  let [sent, heard] = [0, 0];
  while (performance.now() < start + seconds * 1000) {
    for (; sent < heard + 2 ** 19; sent += chunk.length) await peer.write(chunk);
    heard += (await peer.read()).length;
  }
  const rate = heard / (performance.now() - start) / 1000;
  while (heard < sent) heard += (await peer.read()).length;
  return [rate];
}

/** A guest's `select` and one-byte `recv`, with the bytes already there. */
export async function poll(member, address, seconds) {
  const [guest, count] = [await Guest.attach(member), 8000];
  const [socket, buffer] = [await guest.dial(address, 7), guest.allocate(count)];
  const [set, noWait, times] = [guest.allocate(260), guest.allocate(8), []];
  const [select, recv] = ["select", "recv"].map((name) => findFunction("wsock32", name));
  await repeat(seconds, async () => {
    await guest.call("send", socket, buffer, count, 0);
    await new Promise((resolve) => setTimeout(resolve, 100));
    const start = performance.now();
    for (let i = 0; i < count; i++) {
      guest.words.set([1, socket], set / 4);
      const values = guest.start(select, 0, set, 0, 0, noWait).value + guest.start(recv, socket, buffer, 1, 0).value;
      if (values !== 2) throw new Error("the bytes were late");
    }
    times.push(((performance.now() - start) * 1000) / count);
  });
  return times;
}

/** One end of the browser's own reliable channel. */
export class Stock {
  constructor(stun) {
    this.connection = new RTCPeerConnection({ iceServers: [{ urls: stun }] });
    this.channel = this.connection.createDataChannel("stock", { negotiated: true, id: 0 });
    this.opened = new Promise((resolve) => (this.channel.onopen = resolve));
    const start = (queue) => (this.channel.onmessage = ({ data }) => queue.enqueue(new Uint8Array(data)));
    this.reader = new ReadableStream({ start }).getReader();
  }

  async describe(offer) {
    if (offer) await this.connection.setRemoteDescription(offer);
    await this.connection.setLocalDescription();
    await new Promise((resolve) => (this.connection.onicecandidate = ({ candidate }) => candidate || resolve()));
    return this.connection.localDescription.toJSON();
  }

  echo() {
    this.channel.onmessage = ({ data }) => this.channel.send(data);
  }

  write(bytes) {
    this.channel.send(bytes);
  }

  async read() {
    return (await this.reader.read()).value;
  }
}
