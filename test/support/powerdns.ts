import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { DnsServer, KEY_NAME } from './dns-server.js';
import { Child, succeed } from './processes.js';
import { tool } from './tools.js';

const SCHEMA = '/usr/share/pdns-backend-sqlite3/schema/schema.sqlite3.sql';

export class PowerDns extends DnsServer {
  async launch() {
    const { path } = this.scratch;
    const database = join(path, 'pdns.sqlite3');
    const settings = {
      launch: 'gsqlite3',
      'gsqlite3-database': database,
      'gsqlite3-dnssec': 'yes',
      'local-address': '127.0.0.1',
      'local-port': this.port,
      'socket-dir': path,
      dnsupdate: 'yes',
      'forward-dnsupdate': 'no',
      // Otherwise loopback may transfer with no key, and PowerDNS asks its makers about its version.
      'allow-axfr-ips': '',
      'security-poll-suffix': '',
      'cache-ttl': 0,
      'query-cache-ttl': 0,
      'negquery-cache-ttl': 0,
    };
    const lines = Object.entries(settings).map(([key, value]) => `${key}=${value}\n`);
    this.scratch.write('pdns.conf', lines.join(''));
    await succeed(tool('sqlite3'), [database], { input: readFileSync(SCHEMA, 'utf8') });
    const util = (...args) => succeed(tool('pdnsutil'), [`--config-dir=${path}`, ...args]);
    await util('import-tsig-key', KEY_NAME, 'hmac-sha256', this.secret);
    for (const [zone, { signed, update = true, transfer = true }] of Object.entries(this.zones)) {
      await util('load-zone', zone, join(path, `${zone}.db`));
      await util('set-meta', zone, 'TSIG-ALLOW-AXFR', transfer ? KEY_NAME : 'another-key');
      await util('set-meta', zone, 'TSIG-ALLOW-DNSUPDATE', update ? KEY_NAME : 'another-key');
      if (signed) await util('secure-zone', zone);
      await util('rectify-zone', zone);
    }
    this.process = new Child(tool('pdns_server'), [`--config-dir=${path}`]);
    await this.serving();
  }
}
