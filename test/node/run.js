// `npm run test:node`. It first gets all that needs a network, and then runs the suite with none.
import { spawnSync } from 'node:child_process';
import { mkdirSync, mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { CACHE, command, findHostTools, ROOT } from './host.js';
import { buildImages } from './images.js';
import { buildRootDisk } from './root-disk.js';

function main(work) {
  findHostTools();
  mkdirSync(CACHE, { recursive: true });
  const guest = buildRootDisk();
  mkdirSync(join(work, 'seed'));
  buildImages(work, join(work, 'seed'), guest);
  // With a PID namespace too, the kernel ends the guest and the control plane when Jest ends, however it ends.
  const isolation = ['--net', '--pid', '--fork', '--kill-child', '--mount-proc'];
  const jest = [
    '--experimental-vm-modules',
    '--disable-warning=ExperimentalWarning',
    'node_modules/jest/bin/jest.js',
  ];
  const options = ['--config=test/node/jest.config.js', '--runInBand', ...process.argv.slice(2)];
  const env = { ...process.env, TMPDIR: work, BERTH_GUEST: guest, BERTH_SEED: join(work, 'seed') };
  const args = [...isolation, process.execPath, ...jest, ...options];
  return spawnSync(command('unshare'), args, { cwd: ROOT, env, stdio: 'inherit' }).status ?? 1;
}

// Ctrl-C reaches the child too. This process stays, to remove the files.
for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => {});
const work = mkdtempSync(join(tmpdir(), 'berth-node-'));
try {
  process.exitCode = main(work);
} catch (error) {
  console.error(error.message);
  process.exitCode = 2;
} finally {
  rmSync(work, { recursive: true, force: true });
}
