import { DnsServer, KEY_NAME } from './dns-server.js';
import { Child } from './processes.js';
import { tool } from './tools.js';
import { until } from './wait.js';

export class Bind extends DnsServer {
  /** Also brings it back after `bind.process.kill()`, with the same port and journal and the current `secret`. */
  async launch() {
    const acl = (allowed = true) => (allowed ? `{ key ${KEY_NAME}; }` : '{ none; }');
    const zones = Object.entries(this.zones).map(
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
    this.process = new Child(tool('named'), ['-g', '-4', '-n', '1', '-c', config]);
    await until('BIND runs', () => {
      this.process.assertRunning();
      return / running$/m.test(this.process.stderr);
    });
    if (this.process.stderr.includes('not loaded')) throw new Error(this.process.stderr);
  }
}
