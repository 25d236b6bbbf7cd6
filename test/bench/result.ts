export interface Figure {
  name: string;
  /** With its unit, such as `4.2 s`. */
  value: string;
  target?: string;
  met?: boolean;
}

export interface BenchResult {
  title: string;
  figures: Figure[];
  /** Drawn as a bar chart, if given. */
  chart?: { title: string; bars: { label: string; value: number }[] };
}

export function quantile(values, share) {
  const sorted = values.toSorted((left, right) => left - right);
  return sorted[Math.min(Math.floor(share * sorted.length), sorted.length - 1)];
}

export const median = (values) => quantile(values, 0.5);
