import { createReadStream } from 'node:fs';
import { getBOMEncoding } from '@exodus/bytes/encoding-lite.js';
import { codeOf, InputError, messageOf } from '../runtime/errors.js';
import { MAX_FILE_BYTES, MIB } from './limits.js';

export const STANDARD_INPUT = '-';
export const STANDARD_INPUT_NAME = 'stdin';

/** A file's decoded contents, and the name to call it by in messages. */
export interface TextFile {
  readonly name: string;
  readonly text: string;
}

const CAUSES: Readonly<Record<string, string>> = {
  ENOENT: 'no such file or folder',
  EACCES: 'permission denied',
  EISDIR: 'this is a folder, and a file is needed',
  ERR_ENCODING_INVALID_ENCODED_DATA:
    'not valid UTF-8, or UTF-16 with a byte-order mark; save it as UTF-8',
};

export function unreadable(path: string, error: unknown): InputError {
  return new InputError(`${path}: ${CAUSES[codeOf(error) ?? ''] ?? messageOf(error)}`);
}

/** `-` is standard input. It is read as a stream, because a pipe has no size to check beforehand. */
export async function readText(path: string): Promise<TextFile> {
  const name = path === STANDARD_INPUT ? STANDARD_INPUT_NAME : path;
  try {
    const chunks: Buffer[] = [];
    let size = 0;
    const stream = path === STANDARD_INPUT ? process.stdin : createReadStream(path);
    for await (const chunk of stream as AsyncIterable<Buffer>) {
      chunks.push(chunk);
      size += chunk.length;
      if (size > MAX_FILE_BYTES)
        throw new Error(`larger than the limit of ${MAX_FILE_BYTES / MIB} MiB`);
    }
    const bytes = Buffer.concat(chunks);
    const text = new TextDecoder(getBOMEncoding(bytes) ?? 'utf-8', { fatal: true }).decode(bytes);
    return { name, text };
  } catch (error) {
    throw unreadable(name, error);
  }
}
