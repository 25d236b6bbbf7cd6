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

export function median(values) {
  return values.toSorted((left, right) => left - right)[Math.floor(values.length / 2)];
}

function judged(name, value, bound, met, unit) {
  const shown = (number) => (unit ? `${Math.round(number)} ${unit}` : number.toFixed(2));
  return { name, value: shown(value), target: `${bound[0]} ${shown(bound[1])}`, met };
}

/** Without a unit, the figure is a ratio. */
export const atLeast = (name, value, least, unit) =>
  judged(name, value, ['at least', least], value >= least, unit);
export const atMost = (name, value, most, unit) =>
  judged(name, value, ['at most', most], value <= most, unit);
