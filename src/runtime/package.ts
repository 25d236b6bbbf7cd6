import { readFileSync } from 'node:fs';
import { getAsset, isSea } from 'node:sea';

/** The API server records it as the field manager of Berth's writes. */
export const USER_AGENT = 'berth';

/** The files that Berth reads of its own package. The single executable has them inside it. */
export const PACKAGED_FILES = [
  'package.json',
  'helm/berth/values.yaml',
  'helm/berth/values.schema.json',
] as const;

export function readPackagedFile(path: (typeof PACKAGED_FILES)[number]): string {
  return isSea()
    ? getAsset(path, 'utf8')
    : readFileSync(new URL(`../../${path}`, import.meta.url), 'utf8');
}

export function packageVersion(): string {
  return (JSON.parse(readPackagedFile('package.json')) as { version: string }).version;
}
