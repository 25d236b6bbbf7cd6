import { exceededLimit } from './size.js';

/** A YAML `List`, cut where its items start. Joined again, the parts are the document. */
export interface ListText {
  /** Up to and including the `items:` line. */
  readonly head: string;
  /** Each is YAML for a list of one. */
  readonly items: readonly string[];
  readonly tail: string;
}

/** Goes by indentation alone, without parsing. Undefined if the document has no block list `items`. */
export function splitList(text: string): ListText | undefined {
  const opening = /^items:[ \t]*(?:#.*)?\n(?:[ \t]*(?:#.*)?\n)*(?=( *)-\s)/m.exec(text);
  if (opening === null) return undefined;
  const start = opening.index + opening[0].length;
  const nextKey = /\n[^-#\s]/g;
  nextKey.lastIndex = start;
  const end = (nextKey.exec(text)?.index ?? text.length) + 1;
  return {
    head: text.slice(0, start),
    items: text.slice(start, end).split(new RegExp(`(?<=\\n)(?=${opening[1]}-\\s)`)),
    tail: text.slice(end),
  };
}

/** Splits only what is too large to parse whole, since aliases cannot reach from part to part. */
export function splitLargeList(text: string): ListText | undefined {
  return exceededLimit(text) === undefined ? undefined : splitList(text);
}
