import { closeSync, openSync, readSync } from 'node:fs';
import { codeOf, InputError, messageOf } from '../runtime/errors.js';

export const MAX_FILE_BYTES = 64 * 1024 * 1024;

/** A file's decoded contents, and the name to call it by in messages. */
export interface TextFile {
  readonly name: string;
  readonly text: string;
}

const CAUSES: Readonly<Record<string, string>> = {
  ENOENT: 'no such file or folder',
  EACCES: 'permission denied',
  EISDIR: 'this is a folder, and a file is needed',
};

export function unreadable(path: string, error: unknown): InputError {
  return new InputError(`${path}: ${CAUSES[codeOf(error) ?? ''] ?? messageOf(error)}`);
}

export function readText(path: string): TextFile {
  const chunks: Buffer[] = [];
  let descriptor: number | undefined;
  try {
    descriptor = openSync(path, 'r');
    // In pieces, because a pipe has no size to check beforehand.
    for (let total = 0; total <= MAX_FILE_BYTES;) {
      const chunk = Buffer.allocUnsafe(64 * 1024);
      const length = readSync(descriptor, chunk);
      if (length === 0) break;
      chunks.push(chunk.subarray(0, length));
      total += length;
    }
  } catch (error) {
    throw unreadable(path, error);
  } finally {
    if (descriptor !== undefined) closeSync(descriptor);
  }
  return decodeText(path, Buffer.concat(chunks));
}

/** Reads UTF-8, or the UTF-16 that PowerShell writes. A byte-order mark is dropped. */
export function decodeText(name: string, bytes: Buffer): TextFile {
  if (bytes.length > MAX_FILE_BYTES) {
    throw new InputError(`${name}: larger than the limit of ${MAX_FILE_BYTES / 1024 / 1024} MiB`);
  }
  const encoding = encodingOf(bytes);
  try {
    return { name, text: new TextDecoder(encoding, { fatal: true }).decode(bytes) };
  } catch {
    const lines = new TextDecoder(encoding).decode(bytes).split('\n');
    const line = lines.findIndex((text) => text.includes('\uFFFD')) + 1;
    throw new InputError(
      `${name}:${line}: not valid ${encoding.toUpperCase()}; save the file as UTF-8`,
    );
  }
}

function encodingOf([first, second]: Buffer): string {
  if ((first === 0xff && second === 0xfe) || (first !== 0 && second === 0)) return 'utf-16le';
  if ((first === 0xfe && second === 0xff) || (first === 0 && second !== 0)) return 'utf-16be';
  return 'utf-8';
}
