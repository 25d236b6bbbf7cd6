import { join } from 'node:path';
import { ensureCertDir } from '../src/certs/cert-dir.js';
import { systemClock } from '../src/runtime/clock.js';
import { ROOT } from '../test/support/scratch.js';

const issued = await ensureCertDir(join(ROOT, 'certs'), systemClock);
console.log(
  issued
    ? 'Issued certs/tls.crt, tls.key and ca.crt for localhost.'
    : 'certs/ already has certificates. Delete them to get new ones.',
);
