import { connect, createServer } from 'node:net';

/** Stands in for kube-proxy: each new connection goes to the next endpoint, and open ones stay put. */
export class Forwarder {
  /** Anything with a `host` and a `port`. */
  endpoints = new Set();
  #pairs = new Set();
  #turn = 0;
  #server = createServer({ noDelay: true }, (client) => this.#forward(client));

  static async start(host = '127.0.0.1', port = 0) {
    const forwarder = new Forwarder();
    await new Promise((resolve, reject) =>
      forwarder.#server.on('error', reject).listen(port, host, resolve),
    );
    forwarder.port = forwarder.#server.address().port;
    return forwarder;
  }

  #forward(client) {
    const endpoint = [...this.endpoints][this.#turn++ % this.endpoints.size];
    if (!endpoint) return client.destroy();
    const pair = [client, connect({ host: endpoint.host, port: endpoint.port, noDelay: true })];
    this.#pairs.add(pair);
    for (const [from, to] of [pair, pair.toReversed()]) {
      from
        .on('error', () => to.destroy())
        .on('close', () => from.destroyed && to.destroyed && this.#pairs.delete(pair));
      from.pipe(to);
    }
  }

  /** The open connections carry nothing more, and neither end is told. */
  stall() {
    for (const pair of this.#pairs) for (const socket of pair) socket.unpipe().pause();
  }

  /** Breaks the open connections, so that clients must shake hands again. */
  cut() {
    for (const pair of this.#pairs) for (const socket of pair) socket.destroy();
    this.#pairs.clear();
  }

  close() {
    this.cut();
    return new Promise((resolve) => this.#server.close(resolve));
  }
}
