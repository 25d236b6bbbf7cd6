import { readFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';

/** The API server records it as the field manager of Berth's writes. */
export const USER_AGENT = 'berth';

/** The path of a file that is shipped in the npm package. */
export function packagedPath(path: string): string {
  return fileURLToPath(new URL(`../../${path}`, import.meta.url));
}

export function packageVersion(): string {
  return (JSON.parse(readFileSync(packagedPath('package.json'), 'utf8')) as { version: string })
    .version;
}
