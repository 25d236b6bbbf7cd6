import { chmodSync, readFileSync, symlinkSync } from 'node:fs';
import { delimiter, dirname, join } from 'node:path';
import { MAIN } from './berth.js';
import { run } from './processes.js';
import { ROOT } from './scratch.js';
import { tool } from './tools.js';

/** Writes a `berth` that a shell can run, and returns its path. */
export function writeBerthCommand(plane, folder = 'bin') {
  const script = `#!/bin/sh\nexec '${process.execPath}' '${MAIN}' "$@"\n`;
  const path = plane.scratch.write(`${folder}/berth`, script);
  chmodSync(path, 0o755);
  return path;
}

/**
 * Runs a guide's `sh` blocks in order, in a folder with the checkout's chart and manifests, and resolves
 * with what they printed. A command must succeed unless its comment says `exits N`.
 */
export async function followGuide(plane, name, { skip = /^$/, env = {} } = {}) {
  const page = readFileSync(join(ROOT, 'docs/guides', `${name}.md`), 'utf8');
  const blocks = [...page.matchAll(/^```sh\n([^]*?)^```/gm)].map(([, block]) => block);
  const script = blocks
    .filter((block) => !skip.test(block))
    .join('')
    .replace(/^(.*?) +#.*\bexits (\d).*$/gm, 'status=0; $1 || status=$?; [ $status = $2 ]');
  const berth = writeBerthCommand(plane, `${name}/bin`);
  const cwd = join(plane.scratch.path, name);
  for (const folder of ['helm', 'manifests']) symlinkSync(join(ROOT, folder), join(cwd, folder));
  const PATH = [berth, tool('kubectl'), tool('helm')]
    .map(dirname)
    .concat(process.env.PATH)
    .join(delimiter);
  const { status, stdout, stderr } = await run('sh', ['-eux', '-c', script], {
    cwd,
    env: { PATH, KUBECONFIG: plane.kubeconfig, KUBECACHEDIR: join(cwd, 'cache'), ...env },
    timeoutMs: 600_000,
  });
  if (status !== 0)
    throw new Error(`the guide ${name} stopped:\n${stdout.slice(-3000)}${stderr.slice(-3000)}`);
  return stdout;
}
