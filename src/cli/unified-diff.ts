import { diffLines } from 'diff';
import { splitList } from '../files/list-text.js';
import type { Paint } from './terminal.js';

interface Revision {
  readonly before: string;
  readonly after: string;
}

const CONTEXT_LINES = 3;

/** The diff of a file, given as consecutive parts. Empty when nothing differs. */
export function unifiedDiff(name: string, parts: readonly Revision[], paint: Paint): string[] {
  const marked = parts.flatMap(byListItem).flatMap(markedLines);
  const output: string[] = [];
  let [oldLine, newLine, position] = [1, 1, 0];
  for (const [start, end] of hunksOf(marked)) {
    // Between hunks, every line is in both versions.
    oldLine += start - position;
    newLine += start - position;
    const hunk = marked.slice(start, end);
    const oldCount = hunk.filter((line) => line[0] !== '+').length;
    const newCount = hunk.filter((line) => line[0] !== '-').length;
    output.push(paint('cyan', `@@ -${oldLine},${oldCount} +${newLine},${newCount} @@`));
    for (const line of hunk)
      output.push(line[0] === ' ' ? line : paint(line[0] === '+' ? 'green' : 'red', line));
    [oldLine, newLine, position] = [oldLine + oldCount, newLine + newCount, end];
  }
  return output.length > 0
    ? [paint('bold', `--- ${name}`), paint('bold', `+++ ${name}`), ...output]
    : [];
}

/** Diffing takes quadratic time in the number of changes, so a long List is compared item by item. */
function byListItem(whole: Revision): Revision[] {
  const [before, after] = [whole.before, whole.after].map((text) => {
    const list = splitList(text);
    return list ? [list.head, ...list.items, list.tail] : [text];
  }) as [string[], string[]];
  if (before.length !== after.length) return [whole];
  return before.map((text, index) => ({ before: text, after: after[index] ?? '' }));
}

function markedLines({ before, after }: Revision): string[] {
  const mark = (sign: string, text: string): string[] =>
    text
      .split('\n')
      .slice(0, -1)
      .map((line) => sign + line);
  if (before === after) return mark(' ', before);
  return diffLines(before, after).flatMap(({ added, removed, value }) =>
    mark(added ? '+' : removed ? '-' : ' ', value),
  );
}

function hunksOf(marked: readonly string[]): [start: number, end: number][] {
  const hunks: [number, number][] = [];
  for (const [index, line] of marked.entries()) {
    if (line[0] === ' ') continue;
    const [start, end] = [Math.max(index - CONTEXT_LINES, 0), index + CONTEXT_LINES + 1];
    const last = hunks.at(-1);
    if (last && start <= last[1]) last[1] = end;
    else hunks.push([start, end]);
  }
  return hunks;
}
