import { randomBytes } from 'node:crypto';
import { createSocket } from 'node:dgram';
import { once } from 'node:events';
import packet from 'dns-packet';
import { succeed } from './processes.js';
import { freePort, Scratch } from './scratch.js';
import { until } from './wait.js';

export const KEY_NAME = 'berth-key';

/** A real primary server on loopback. Tests reach it with dig, nsupdate and UDP, never with Berth's client. */
export class DnsServer {
  scratch = new Scratch();
  secret = randomBytes(32).toString('base64');
  zones;

  /**
   * `zones` maps each name to `{records, signed, update, transfer}`: lines of a zone file, whether it
   * signs it, and whether the key may do those two things, as it may by default.
   */
  static async start(zones = { 'example.test': {} }) {
    const server = new this();
    server.zones = zones;
    server.port = await freePort();
    for (const [zone, { records = [] }] of Object.entries(zones)) {
      const head = ['$TTL 300', '@ SOA ns root 1 3600 600 86400 5', '@ NS ns', 'ns A 192.0.2.53'];
      server.scratch.write(`${zone}.db`, `${[...head, ...records].join('\n')}\n`);
    }
    try {
      await server.launch();
      return server;
    } catch (error) {
      await server.stop();
      throw error;
    }
  }

  /** Berth's `dns` configuration for this server, less the secret. `port` may be a relay's. */
  config(port = this.port) {
    return {
      enabled: true,
      provider: 'rfc2136',
      ownerId: 'test',
      zones: Object.keys(this.zones),
      rfc2136: { host: '127.0.0.1', port, tsigKeyName: KEY_NAME },
    };
  }

  /** Puts the secret in the cluster, and resolves with the `config` and `values` for `deployBerth`. */
  async chartSettings(plane, port) {
    await plane.addNamespace('berth');
    const metadata = { name: 'tsig', namespace: 'berth' };
    const stringData = { secret: this.secret };
    await plane.api.apply({ apiVersion: 'v1', kind: 'Secret', metadata, stringData });
    return {
      config: { dns: this.config(port) },
      values: { dns: { tsigSecret: { name: 'tsig' } } },
    };
  }

  /** The answers to an ordinary query, as dns-packet decodes them. */
  async answers(name, type = 'A', timeoutMs = 5000) {
    const socket = createSocket('udp4');
    try {
      const additionals = [{ type: 'OPT', name: '.', udpPayloadSize: 1232 }];
      const query = packet.encode({ type: 'query', questions: [{ name, type }], additionals });
      socket.send(query, this.port, '127.0.0.1');
      const [reply] = await once(socket, 'message', { signal: AbortSignal.timeout(timeoutMs) });
      return packet.decode(reply).answers;
    } finally {
      socket.close();
    }
  }

  /** The same as sorted text, such as `['A 192.0.2.1']`. */
  async query(name, type) {
    return (await this.answers(name, type)).map(({ type, data }) => `${type} ${data}`).sort();
  }

  /** Every record but the SOA, as sorted lines of `name TYPE data`. */
  async dump(zone = 'example.test') {
    const args = ['@127.0.0.1', '-p', `${this.port}`, '-y', this.#key(), '+noall', '+answer'];
    const { stdout } = await succeed('dig', [...args, zone, 'AXFR']);
    if (!stdout.includes('SOA')) throw new Error(`the transfer of ${zone} failed: ${stdout}`);
    return stdout
      .split('\n')
      .map((line) => line.replace(/\.\s+\d+\s+IN\s+/, ' ').replace(/\s+/g, ' '))
      .filter((line) => line && !/ (SOA|TSIG) /.test(line))
      .sort();
  }

  /** An edit by somebody else, in nsupdate's words: `add www.example.test 60 A 192.0.2.1`. */
  async edit(...commands) {
    const input = [`server 127.0.0.1 ${this.port}`, ...commands, 'send', ''].join('\n');
    await succeed('nsupdate', ['-v', '-y', this.#key()], { input });
  }

  /** Resolves once it answers for every zone. */
  async serving() {
    for (const zone of Object.keys(this.zones)) {
      await until(`${zone} is served`, async () => {
        this.process.assertRunning();
        return (await this.answers(zone, 'SOA', 300)).length > 0;
      });
    }
  }

  #key() {
    return `hmac-sha256:${KEY_NAME}:${this.secret}`;
  }

  async stop() {
    await this.process?.kill();
    this.scratch.remove();
  }
}
