import { createPatch, FILE_HEADERS_ONLY } from 'diff';
import type { Paint } from './terminal.js';

const STYLES = { '@': 'cyan', '+': 'green', '-': 'red' } as const;

/** The lines of a file's diff. Empty when nothing differs. */
export function unifiedDiff(name: string, before: string, after: string, paint: Paint): string[] {
  if (before === after) return [];
  const options = { context: 3, headerOptions: FILE_HEADERS_ONLY };
  const lines = createPatch(name, before, after, undefined, undefined, options).split('\n');
  return lines.slice(0, -1).map((line, index) => {
    const style = index < 2 ? 'bold' : STYLES[line[0] as keyof typeof STYLES];
    return style ? paint(style, line) : line;
  });
}
