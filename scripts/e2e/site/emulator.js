// Stand-ins for two kinds of emulator: one that calls Winsock, and one that hands over frames.

import { findFunction } from "./node_modules/vlan-web/vlan.js";
import { check, pattern } from "./traffic.js";

const STACK = 0x1000;

export class Guest {
  memory = new Uint8Array(1 << 22);
  words = new Uint32Array(this.memory.buffer);
  top = 0x10000;
  woken = () => {};

  static async attach(member) {
    const guest = new Guest();
    guest.process = await member.attach(guest);
    return guest;
  }

  isWritable(address, length) {
    return address + length <= this.memory.length;
  }

  read(address, into) {
    into.set(this.memory.subarray(address, address + into.length));
    return this.isWritable(address, into.length);
  }

  write(address, bytes) {
    this.memory.set(bytes, address);
    return true;
  }

  allocate(length) {
    return (this.top += (length + 7) & ~7) - ((length + 7) & ~7);
  }

  free() {}

  wake() {
    this.woken();
  }

  put(bytes) {
    const address = this.allocate(bytes.length);
    this.write(address, bytes);
    return address;
  }

  /** One call that may park. */
  start(number, ...args) {
    this.words.set(args, STACK / 4);
    const outcome = this.process.call(1, number, STACK);
    while (this.process.poll());
    return outcome;
  }

  async call(name, ...args) {
    for (;;) {
      const outcome = this.start(findFunction("WSOCK32.dll", name), ...args);
      if (outcome.state === "returned") return outcome;
      await new Promise((resolve) => (this.woken = resolve));
    }
  }

  /** A connected stream socket. */
  async dial(address, port) {
    await this.call("WSAStartup", 0x101, this.allocate(400));
    const socket = (await this.call("socket", 2, 1, 0)).value;
    const to = this.put([2, 0, port >> 8, port & 255, ...address.split(".").map(Number), ...Array(8).fill(0)]);
    const { value, error } = await this.call("connect", socket, to, 16);
    if (value) throw new Error(`connect: ${error}`);
    return socket;
  }
}

const [SYN, SYNACK, DATA, FIN, RST, DGRAM, GONE, WINDOW] = [1, 2, 3, 4, 5, 6, 7, 8];
const number = (address) => address.split(".").reduce((high, low) => high * 256 + Number(low), 0);

/** Speaks Wine-Assembly's frames, as they are documented. */
export class FrameGuest {
  woken = () => {};

  static async attach(member, generation) {
    const guest = new FrameGuest();
    guest.wire = await member.wineAssemblyWire({ generation, onDeliver: () => guest.woken() });
    guest.hasCredit = generation === "later";
    return guest;
  }

  send(type, port, to, toPort, payload = []) {
    const header = [0x314e4c56, type, number(this.wire.address), port, to, toPort, payload.length];
    return this.wire.send(new Uint8Array([...new Uint8Array(new Uint32Array(header).buffer), ...payload]));
  }

  async next(...types) {
    while (!this.wire.peek()) await new Promise((resolve) => (this.woken = resolve));
    const bytes = this.wire.peek();
    this.wire.commit();
    const [, type, from, fromPort] = new Uint32Array(bytes.buffer, 0, 7);
    if (!types.includes(type)) throw new Error(`frame of type ${type}`);
    return { type, from, fromPort, payload: bytes.slice(28) };
  }

  /** Sends and closes, with no shutdown. */
  async pour(address, port, total) {
    const send = (type, payload) => this.send(type, 49152, number(address), port, payload);
    send(SYN);
    await this.next(SYNACK);
    for (let sent = 0, credit = this.hasCredit ? 16384 : Infinity; sent < total; sent += 4000, credit -= 4000) {
      while (credit < 4000) credit += new Uint32Array((await this.next(WINDOW)).payload.buffer)[0];
      while (!send(DATA, pattern(sent, 4000))) await new Promise((resolve) => setTimeout(resolve, 1));
    }
    send(RST);
    while (this.wire.peek()) this.wire.commit();
  }

  /** Accepts a connection, and counts its bytes. */
  async drain(port) {
    const { from, fromPort } = await this.next(SYN);
    this.send(SYNACK, port, from, fromPort);
    for (let total = 0; ; ) {
      const { type, payload } = await this.next(DATA, FIN, RST);
      if (type !== DATA) return total;
      total += check(payload, total);
      const credit = new Uint8Array(new Uint32Array([Math.max(payload.length, 64)]).buffer);
      if (this.hasCredit) this.send(WINDOW, port, from, fromPort, credit);
    }
  }

  async broadcast(port) {
    this.send(DGRAM, 2300, 0xffffffff, port, pattern(0, 500));
    const { from, payload } = await this.next(DGRAM);
    return [from & 255, check(payload, 0)];
  }

  async gone() {
    return (await this.next(GONE)).from & 255;
  }
}
