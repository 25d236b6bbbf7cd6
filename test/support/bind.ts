import { randomBytes } from 'node:crypto';
import { createSocket } from 'node:dgram';
import { once } from 'node:events';
import packet from 'dns-packet';
import { Child, succeed } from './processes.js';
import { freePort, Scratch } from './scratch.js';
import { tool } from './tools.js';
import { until } from './wait.js';

const KEY_NAME = 'berth-key';

/** A real BIND primary on loopback. Tests reach it with dig, nsupdate and UDP, never with Berth's client. */
export class Bind {
  scratch = new Scratch();
  secret = randomBytes(32).toString('base64');
  #zones;

  /**
   * `zones` maps each name to `{records, signed, update, transfer}`: lines of a zone file, whether BIND
   * signs it, and whether the key may do those two things, as it may by default.
   */
  static async start(zones = { 'example.test': {} }) {
    const bind = new Bind();
    bind.#zones = zones;
    bind.port = await freePort();
    for (const [zone, { records = [] }] of Object.entries(zones)) {
      const head = ['$TTL 300', '@ SOA ns root 1 3600 600 86400 5', '@ NS ns', 'ns A 192.0.2.53'];
      bind.scratch.write(`${zone}.db`, `${[...head, ...records].join('\n')}\n`);
    }
    try {
      await bind.launch();
      return bind;
    } catch (error) {
      await bind.stop();
      throw error;
    }
  }

  /** Also brings it back after `bind.named.kill()`, with the same port and journal and the current `secret`. */
  async launch() {
    const acl = (allowed = true) => (allowed ? `{ key ${KEY_NAME}; }` : '{ none; }');
    const zones = Object.entries(this.#zones).map(
      ([zone, { signed, update, transfer }]) =>
        `zone "${zone}" { type primary; file "${zone}.db"; ${signed ? 'dnssec-policy default;' : ''}
           allow-update ${acl(update)}; allow-transfer ${acl(transfer)}; };`,
    );
    const config = this.scratch.write(
      'named.conf',
      `key ${KEY_NAME} { algorithm hmac-sha256; secret "${this.secret}"; };
       controls { };
       options { directory "${this.scratch.path}"; pid-file none; session-keyfile none;
         listen-on port ${this.port} { 127.0.0.1; }; listen-on-v6 { none; };
         recursion no; notify no; dnssec-validation no; };
       ${zones.join('\n')}`,
    );
    this.named = new Child(tool('named'), ['-g', '-4', '-n', '1', '-c', config]);
    await until('BIND runs', () => {
      this.named.assertRunning();
      return / running$/m.test(this.named.stderr);
    });
    if (this.named.stderr.includes('not loaded')) throw new Error(this.named.stderr);
  }

  /** Berth's `dns` configuration for this server, less the secret. `port` may be a relay's. */
  config(port = this.port) {
    return {
      enabled: true,
      provider: 'rfc2136',
      ownerId: 'test',
      zones: Object.keys(this.#zones),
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
  async answers(name, type = 'A') {
    const socket = createSocket('udp4');
    try {
      const additionals = [{ type: 'OPT', name: '.', udpPayloadSize: 1232 }];
      const query = packet.encode({ type: 'query', questions: [{ name, type }], additionals });
      socket.send(query, this.port, '127.0.0.1');
      const [reply] = await once(socket, 'message', { signal: AbortSignal.timeout(5000) });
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

  #key() {
    return `hmac-sha256:${KEY_NAME}:${this.secret}`;
  }

  async stop() {
    await this.named?.kill();
    this.scratch.remove();
  }
}
