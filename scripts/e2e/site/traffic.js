// Checked streams and datagrams, in the pattern of `net.c`.

const TEXT = new TextEncoder().encode("GAME-BYTES-");

export function pattern(offset, length) {
  return new Uint8Array(length).map((_, i) => TEXT[(offset + i) % 11] + (Math.floor((offset + i) / 1100) % 2));
}

export function check(bytes, offset) {
  const expected = pattern(offset, bytes.length);
  if (bytes.some((byte, i) => byte !== expected[i])) throw new Error(`wrong bytes after ${offset}`);
  return bytes.length;
}

export async function take(stream, most = Infinity) {
  let total = 0;
  for (let bytes; total < most && (bytes = await stream.read()); ) total += check(bytes, total);
  return total;
}

export async function pour(stream, total) {
  for (let sent = 0, size = 1; sent < total; sent += size) {
    size = Math.min(((size * 7) % 70001) + 1, total - sent);
    await stream.write(pattern(sent, size));
  }
  await stream.finish();
}

export async function echoStreams(listener) {
  for (;;) {
    const stream = await listener.accept();
    (async () => {
      for (let bytes; (bytes = await stream.read()); ) await stream.write(bytes);
    })()
      .catch(() => {})
      .finally(() => stream.close());
  }
}

export async function echoDatagrams(socket) {
  for (;;) {
    const { bytes, from } = await socket.receive();
    await socket.send(bytes, from);
  }
}

export async function serveEchoes(member) {
  // Both fail when the room ends.
  echoStreams(await member.listen(7)).catch(() => {});
  echoDatagrams(await member.bindUdp(7)).catch(() => {});
}

/** How many bytes came back. */
export async function bounceStream(member, address, total) {
  const stream = await member.connect(`${address}:7`);
  return (await Promise.all([take(stream), pour(stream, total)]))[0];
}

/** The sizes that came back. On a busy machine the largest can overflow a receiver, so it alone is repeated. */
export async function bounceDatagrams(member, address) {
  const sizes = [];
  for (const size of [0, 1, 1100, 1101, 9000, 65507]) {
    const socket = await member.bindUdp(0);
    const send = () => socket.send(pattern(size, size), `${address}:7`);
    const repeating = size === 65507 && setInterval(send, 1000);
    await send();
    const { bytes, from } = await socket.receive();
    clearInterval(repeating);
    sizes.push(from === `${address}:7` && check(bytes, size));
  }
  return sizes;
}
