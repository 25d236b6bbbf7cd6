/** A mistake in one document. The caller, which knows the file, turns it into an InputError. */
export class DocumentError extends Error {
  /** Counted from 0, within the document. */
  readonly line: number;

  constructor(text: string, offset: number, message: string) {
    super(message);
    this.line = lineAt(text, offset);
  }
}

export const UNRENDERED =
  'this is an unrendered template; render it first, as in: helm template CHART | berth mutate -f -';

export const NO_COMMENTS = 'JSON has no comments, and those of YAML start with #';

export function lineAt(text: string, offset = text.length): number {
  let line = 0;
  for (let at = text.indexOf('\n'); at >= 0 && at < offset; at = text.indexOf('\n', at + 1)) line++;
  return line;
}

/** The parser describes a symptom. These are the usual causes, by what the line looks like. */
const CAUSES: readonly [RegExp, string][] = [
  [/^[^#]*\{\{/, UNRENDERED],
  [/^```/, 'this is a Markdown fence; remove it'],
  [/^\s*\/[/*]/, NO_COMMENTS],
  [/^\s*\u00a0|:\u00a0/, 'the line has a no-break space; use a plain one'],
  [/^ *\t/, 'tabs are not allowed in indentation'],
];

export function syntaxError(text: string, position: number, symptom: string): DocumentError {
  const offset = Math.min(position, text.trimEnd().length);
  const start = text.lastIndexOf('\n', offset - 1) + 1;
  // The parser often notices a mistake only on the line after it.
  for (const at of [text.lastIndexOf('\n', start - 2) + 1, start]) {
    const [line = ''] = text.slice(at, at + 500).split('\n');
    const cause = CAUSES.find(([pattern]) => pattern.test(line));
    const isQuotedBraces = at < start && /["'].*\{\{/.test(line);
    if (cause && !isQuotedBraces) return new DocumentError(text, at, cause[1]);
  }
  const readsAsAlias = /(^|[\s[,])\*\S*\s*$/.test(text.slice(start, offset).slice(-500));
  const hint = readsAsAlias ? '; if it is text, put it in quotes' : '';
  return new DocumentError(text, offset, symptom.slice(0, 200) + hint);
}
