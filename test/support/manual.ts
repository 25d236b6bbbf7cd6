/** Reads commands and headings out of the manual, for test/unit/docs.test.ts. */
import { commands } from '../../scripts/generate/flags.js';

const FLAGS = new Map(
  commands()
    .filter(({ parent }) => parent)
    .map((command) => [
      command.name(),
      ['-h', '--help', ...command.options.flatMap(({ short, long }) => [short, long])],
    ]),
);

/** `berth [LEADING FLAGS] COMMAND`, or a command that opens a code span, and then the rest of the line. */
const COMMAND = new RegExp(
  `(?:(?<![\\w/.=-])(?<!-n |--namespace )berth((?: -\\S+(?: [^\\s-]\\S*)?)*) |\`)(${[...FLAGS.keys()].join('|')})(?= |\`|$)(?=(.*))`,
  'gm',
);
/** The end of a code span, a string, a clause or a shell command, or the gap before a comment. */
const END = /[`|;&#]|[.,:](\s|$)|['"][,)]|\s{2}|\s(and|or|then|kubectl|helm)\s/;

/** Each flag that `text` shows with a command that does not take it, as `COMMAND FLAG`. */
export function unknownFlagsIn(text) {
  const joined = text
    .replace(/\$\{[^{}]*\}/g, 'VALUE')
    .replace(/ *\\\n\s*/g, ' ')
    // A code span may be wrapped.
    .replace(/(`berth [^`\n]*)\n(?=[^`\n]*`)/g, '$1 ');
  return [...joined.matchAll(COMMAND)].flatMap(([, leading = '', command, rest]) =>
    (`${leading}${rest.split(END)[0]}`.match(/(?<=\s\[?)(--[a-z][\w-]*|-[A-Za-z])/g) ?? [])
      .filter((flag) => !FLAGS.get(command).includes(flag))
      .map((flag) => `${command} ${flag}`),
  );
}

/** The anchors that GitHub gives a page's headings. */
export function anchorsIn(markdown) {
  const headings = markdown.replace(/^ *```[^]*?^ *```/gm, '').match(/(?<=^#+ ).+/gm) ?? [];
  const slugs = headings.map((heading) =>
    heading
      .replace(/\]\([^)]*\)/g, '')
      .toLowerCase()
      .replace(/[^\p{L}\p{N} _-]/gu, '')
      .replaceAll(' ', '-'),
  );
  return slugs.map((slug, index) => {
    const earlier = slugs.slice(0, index).filter((other) => other === slug).length;
    return earlier > 0 ? `${slug}-${earlier}` : slug;
  });
}
