// npm run bench -- [--write] [--baseline BUILT_CHECKOUT] [--pods N] [NAME...]
import { existsSync } from 'node:fs';
import { cpus, totalmem } from 'node:os';
import { resolve } from 'node:path';
import { parseArgs } from 'node:util';
import { locateTools } from '../support/install-tools.js';
import { run } from '../support/processes.js';
import { mainOf } from './baseline.js';
import { OTHER_CORE, pin } from './load.js';
import { publish, tableOf } from './report.js';

const BENCHMARKS = [
  'server',
  'latency',
  'burst',
  'scale',
  'soak',
  'selection',
  'placement',
  'dns',
  'start',
  'cli',
  'drift',
];
/** These give the server a core of its own, so this process must keep off it. */
const PINNED = ['server'];

function refuse(message) {
  console.error(message);
  process.exit(2);
}

const { values, positionals } = parseArgs({
  options: { write: { type: 'boolean' }, baseline: { type: 'string' }, pods: { type: 'string' } },
  allowPositionals: true,
});
const unknown = positionals.find((name) => !BENCHMARKS.includes(name));
if (unknown) refuse(`There is no benchmark "${unknown}". Choose from: ${BENCHMARKS.join(', ')}.`);
if (values.pods !== undefined && (values.write || !/^[1-9]\d*$/.test(values.pods)))
  refuse(
    '--pods takes a number, for a trial of the drift benchmark. Its figures cannot be written.',
  );
if (values.baseline !== undefined) {
  values.baseline = resolve(values.baseline);
  if (!existsSync(mainOf(values.baseline)))
    refuse(
      `--baseline takes a checkout of Berth that has been built, and ${values.baseline} is none.`,
    );
}
if (
  !(await run('wrk', ['--version'])).stdout.includes('wrk') ||
  (await run('taskset', ['--version'])).status !== 0 ||
  (await run('chrt', ['--version'])).status !== 0 ||
  cpus().length < 2
) {
  refuse(
    'The benchmarks need Linux with two cores, taskset, chrt and wrk (on Debian: apt-get install util-linux wrk).',
  );
}

locateTools();
console.log(
  `${cpus().length} x ${cpus()[0].model}, ${Math.round(totalmem() / 2 ** 30)} GiB, Node ${process.versions.node}`,
);
for (const name of positionals.length > 0 ? positionals : BENCHMARKS) {
  await pin(process, PINNED.includes(name) ? OTHER_CORE : '0,1');
  const result = await (await import(`./${name}.js`)).run(values);
  console.log(`\n## ${result.title}\n\n${tableOf(result)}`);
  if (values.write) await publish(name, result);
  if (result.figures.some(({ met }) => met === false)) process.exitCode = 1;
}
