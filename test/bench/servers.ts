import { readFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { Child } from '../support/processes.js';
import { until } from '../support/wait.js';

const MANIFESTS = readFileSync(new URL('../../manifests/install.yaml', import.meta.url), 'utf8');

/** What the chart puts between `node` and the script, for a Berth that is started without the chart. */
export const NODE_FLAGS = /command: \[node, (.*), dist/.exec(MANIFESTS)[1].replaceAll(',', '');

export async function startReferenceServer(scratch, { cert, key }, patch) {
  const script = fileURLToPath(new URL('reference-server.js', import.meta.url));
  const files = [scratch.write('reference.crt', cert), scratch.write('reference.key', key)];
  const server = new Child(process.execPath, [
    script,
    ...files,
    ...(patch ? [JSON.stringify(patch)] : []),
  ]);
  server.port = await until('the reference server listens', () => Number(server.stdout));
  return server;
}

/** The most that the process has ever had resident, in MB. */
export function peakMemory({ pid }) {
  return (
    (Number(/VmHWM:\s+(\d+)/.exec(readFileSync(`/proc/${pid}/status`, 'utf8'))[1]) * 1024) / 1e6
  );
}

/** From now on its log is still read, as a container runtime would, but not kept. */
export function discardLog(berth) {
  berth.process.stdout.removeAllListeners('data').resume();
}
