import { createServer } from 'node:http';
import { connect } from 'node:net';
import { join } from 'node:path';
import { Scratch } from '../support/scratch.js';

/**
 * Stands in for kube-proxy, for Berth's Service alone. Listening on the Service's own address and port 443
 * would need root, so the API server is told to reach Services through this proxy, as it would Konnectivity.
 */
export class ServiceProxy {
  /** Anything with a `host` and a `port`. */
  endpoints = new Set();
  #turn = 0;
  #scratch = new Scratch();
  #socket = join(this.#scratch.path, 'proxy.sock');
  #server = createServer().on('connect', (_request, client) => this.#forward(client));

  static async start() {
    const proxy = new ServiceProxy();
    await new Promise((resolve, reject) =>
      proxy.#server.on('error', reject).listen(proxy.#socket, resolve),
    );
    return proxy;
  }

  apiServerFlag() {
    const transport = { uds: { udsName: this.#socket } };
    const file = this.#scratch.write('egress.json', {
      apiVersion: 'apiserver.k8s.io/v1beta1',
      kind: 'EgressSelectorConfiguration',
      egressSelections: [
        { name: 'cluster', connection: { proxyProtocol: 'HTTPConnect', transport } },
      ],
    });
    return `--egress-selector-config-file=${file}`;
  }

  #forward(client) {
    client.on('error', () => client.destroy());
    const endpoint = [...this.endpoints][this.#turn++ % this.endpoints.size];
    if (!endpoint) return client.end('HTTP/1.1 503 no endpoints available\r\n\r\n');
    const server = connect(endpoint.port, endpoint.host, () => {
      client.write('HTTP/1.1 200 OK\r\n\r\n');
      client.pipe(server).pipe(client);
    });
    server.on('error', () => client.destroy());
    client.on('close', () => server.destroy());
  }

  close() {
    this.#server.close();
    this.#scratch.remove();
  }
}
