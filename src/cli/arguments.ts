/** Rewrites a command line in kubectl's habits into one that Commander reads the same way. */
import { clusterOptions, namespacesOption } from './options.js';

/** The options that may come before the command. Each takes a value. */
export const LEADING_OPTIONS = [namespacesOption('a namespace'), ...clusterOptions()];

export function normaliseArguments(words: readonly string[]): string[] {
  const { leading, rest } = splitAtCommand(words.flatMap(splitShortOption));
  const [command, ...others] = rest;
  // The help and the version are the same for every cluster.
  if (command === undefined || command === 'help' || command.startsWith('-')) return rest;
  return [command, ...leading, ...others];
}

/** `rest` starts at the first word that is neither a leading option nor the value of one. */
export function splitAtCommand(words: readonly string[]): { leading: string[]; rest: string[] } {
  let index = 0;
  while (lengthOfLeadingOption(words[index]) > 0) index += lengthOfLeadingOption(words[index]);
  return { leading: words.slice(0, index), rest: words.slice(index) };
}

/** In words: two for `-n shop`, one for `-nshop` or `--namespace=shop`, and none for anything else. */
function lengthOfLeadingOption(word = ''): number {
  for (const { long, short } of LEADING_OPTIONS) {
    if (word === long || word === short) return 2;
    if (word.startsWith(`${long}=`) || (short && word.startsWith(short))) return 1;
  }
  return 0;
}

/** kubectl takes `-o=json`, where Commander would read the value as `=json`. */
function splitShortOption(word: string): string[] {
  return /^-[fklno]=/.test(word) ? [word.slice(0, 2), word.slice(3)] : [word];
}
