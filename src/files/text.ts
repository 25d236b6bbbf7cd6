import { closeSync, openSync, readSync } from 'node:fs';
import { codeOf, InputError, messageOf } from '../runtime/errors.js';
import { MAX_FILE_BYTES, mebibytes } from './limits.js';

export const STANDARD_INPUT = '-';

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

/** `-` is standard input. */
export function readText(path: string): TextFile {
  const name = path === STANDARD_INPUT ? 'stdin' : path;
  let descriptor: number | undefined;
  let bytes: Buffer;
  try {
    if (path !== STANDARD_INPUT) descriptor = openSync(path, 'r');
    bytes = readBounded(descriptor ?? 0);
  } catch (error) {
    throw unreadable(name, error);
  } finally {
    if (descriptor !== undefined) closeSync(descriptor);
  }
  return decodeText(name, bytes);
}

/** In pieces, because a pipe has no size to check beforehand. */
function readBounded(descriptor: number): Buffer {
  const buffer = Buffer.allocUnsafe(64 * 1024);
  const chunks: Buffer[] = [];
  for (let total = 0; total <= MAX_FILE_BYTES;) {
    const length = readWhenReady(descriptor, buffer);
    if (length === 0) break;
    chunks.push(Buffer.from(buffer.subarray(0, length)));
    total += length;
  }
  return Buffer.concat(chunks);
}

function readWhenReady(descriptor: number, buffer: Buffer): number {
  for (;;) {
    try {
      return readSync(descriptor, buffer);
    } catch (error) {
      // Windows reports the end of a pipe as an error.
      if (codeOf(error) === 'EOF') return 0;
      // A pipe that its writer made non-blocking, with nothing in it yet.
      if (codeOf(error) !== 'EAGAIN') throw error;
      Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 10);
    }
  }
}

/** Reads UTF-8, or the UTF-16 that PowerShell writes. A byte-order mark is dropped. */
function decodeText(name: string, bytes: Buffer): TextFile {
  if (bytes.length > MAX_FILE_BYTES) {
    throw new InputError(`${name}: larger than the limit of ${mebibytes(MAX_FILE_BYTES)}`);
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
