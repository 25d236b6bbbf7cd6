// Starts the slowest suites first, so that the run does not end with one of them alone.
import { basename } from 'node:path';
import Sequencer from '@jest/test-sequencer';

/** They wait on timers, so Jest's guess from a file's size misses them, and CI has no earlier run. */
const SLOWEST = [
  'install',
  'upgrade',
  'scaling',
  'berth-down',
  'recovery',
  'stale-caches',
  'dns-rfc2136',
  'repair',
  'packaging',
  'node-metric',
  'check',
  'mesh',
].map((name) => `${name}.test.ts`);

function rankOf({ path }) {
  if (!path.includes('/e2e/')) return SLOWEST.length + 1;
  return SLOWEST.includes(basename(path)) ? SLOWEST.indexOf(basename(path)) : SLOWEST.length;
}

export default class extends Sequencer {
  sort(tests) {
    return super.sort(tests).sort((a, b) => rankOf(a) - rankOf(b));
  }
}
