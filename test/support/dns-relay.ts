import { connect, createServer } from 'node:net';

const UPDATE = 5;

/** Sits between Berth and a DNS server, to count requests and to interfere at an exact moment. */
export class DnsRelay {
  /** The size in bytes of each UPDATE so far. An empty one is a probe, and is not counted. */
  updates = [];
  transfers = 0;
  /** Runs when the server has answered an UPDATE, and is awaited before Berth hears the answer. */
  afterUpdate = () => {};
  /** A transfer is cut off after this many bytes. */
  transferLimit = Infinity;
  #sockets = new Set();
  #server;

  static async start(bind) {
    const relay = new DnsRelay();
    relay.#server = createServer((client) => relay.#serve(client, connect(bind.port, '127.0.0.1')));
    await new Promise((resolve) => relay.#server.listen(0, '127.0.0.1', resolve));
    relay.port = relay.#server.address().port;
    return relay;
  }

  #serve(client, upstream) {
    for (const socket of [client, upstream]) {
      this.#sockets.add(socket);
      socket.on('error', () => client.destroy()).on('close', () => this.#sockets.delete(socket));
    }
    client.on('close', () => upstream.destroy());
    upstream.on('close', () => client.end());
    client.once('data', (head) => {
      // The first two bytes are the length, and the opcode is in the fifth.
      if (head[4] >> 3 !== UPDATE) this.#relayTransfer(client, upstream);
      else if (head.readUInt16BE(10) === 0) upstream.pipe(client);
      else this.#relayUpdate(client, upstream, head.readUInt16BE(0));
    });
    client.pipe(upstream);
  }

  #relayUpdate(client, upstream, bytes) {
    this.updates.push(bytes);
    upstream.once('data', async (answer) => {
      await this.afterUpdate();
      if (client.writable) client.write(answer);
    });
  }

  #relayTransfer(client, upstream) {
    this.transfers += 1;
    let left = this.transferLimit;
    upstream.on('data', (chunk) => {
      if (!client.writable) return;
      client.write(chunk.subarray(0, Math.min(left, chunk.length)));
      if ((left -= chunk.length) <= 0) client.end();
    });
  }

  close() {
    this.#server.close();
    for (const socket of this.#sockets) socket.destroy();
  }
}
