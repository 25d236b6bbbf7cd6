import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';

export const ROOT = fileURLToPath(new URL('../..', import.meta.url));

/** A temporary folder. */
export class Scratch {
  path = mkdtempSync(join(tmpdir(), 'berth-'));

  /** Writes text or bytes as they are and anything else as JSON, and returns the path. */
  write(name, content) {
    const path = join(this.path, name);
    mkdirSync(dirname(path), { recursive: true });
    writeFileSync(
      path,
      typeof content === 'string' || ArrayBuffer.isView(content)
        ? content
        : JSON.stringify(content),
    );
    return path;
  }

  remove() {
    rmSync(this.path, { recursive: true, force: true, maxRetries: 3 });
  }
}

const PORTS_PER_WORKER = 2000;
const FIRST_PORT = 12_000 + PORTS_PER_WORKER * (Number(process.env.JEST_WORKER_ID ?? 0) % 10);
let nextOffset = Math.floor(Math.random() * PORTS_PER_WORKER);

/**
 * A port that is free now, from this worker's own range. It lies below the range that the kernel hands
 * to outgoing connections, so it is still free when a server that was stopped starts again.
 */
export async function freePort() {
  for (let attempt = 0; attempt < 100; attempt++) {
    const port = FIRST_PORT + (nextOffset++ % PORTS_PER_WORKER);
    const server = createServer();
    const free = await new Promise((resolve) =>
      server.once('error', () => resolve(false)).listen(port, '127.0.0.1', () => resolve(true)),
    );
    if (free) return new Promise((resolve) => server.close(() => resolve(port)));
  }
  throw new Error('found no free port');
}
