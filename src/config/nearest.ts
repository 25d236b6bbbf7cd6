import { diffChars } from 'diff';

/** The candidate that `word` is most likely a slip for. */
export function nearest(word: string, candidates: readonly string[]): string | undefined {
  const typed = word.slice(0, 100).toLowerCase();
  const likeness = (candidate: string): number => {
    const shared = diffChars(typed, candidate.toLowerCase())
      .filter((change) => !change.added && !change.removed)
      .reduce((total, change) => total + change.value.length, 0);
    return shared / (typed.length + candidate.length);
  };
  return candidates.toSorted((left, right) => likeness(right) - likeness(left))[0];
}
