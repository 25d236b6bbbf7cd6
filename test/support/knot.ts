import { DnsServer, KEY_NAME } from './dns-server.js';
import { Child } from './processes.js';
import { tool } from './tools.js';

/** A zone may also have `below`: the key may then change only the names under that one. */
export class Knot extends DnsServer {
  async launch() {
    const { path } = this.scratch;
    const zones = Object.entries(this.zones);
    const acls = zones.map(
      ([zone, { update = true, transfer = true, below }]) => `
  - id: transfer-${zone}
    key: ${KEY_NAME}
    action: ${transfer ? 'transfer' : 'notify'}
  - id: update-${zone}
    key: ${KEY_NAME}
    action: ${update ? 'update' : 'notify'}
    ${below ? `update-owner: name\n    update-owner-match: sub\n    update-owner-name: ${below}.` : ''}`,
    );
    const entries = zones.map(
      ([zone, { signed }]) => `
  - domain: ${zone}
    storage: ${path}
    file: ${zone}.db
    dnssec-signing: ${signed ? 'on' : 'off'}
    acl: [transfer-${zone}, update-${zone}]`,
    );
    const config = this.scratch.write(
      'knot.conf',
      `server:
  rundir: ${path}
  listen: 127.0.0.1@${this.port}
database:
  storage: ${path}
key:
  - id: ${KEY_NAME}
    algorithm: hmac-sha256
    secret: ${this.secret}
acl:${acls.join('')}
zone:${entries.join('')}
`,
    );
    this.process = new Child(tool('knotd'), ['-c', config]);
    await this.serving();
  }
}
