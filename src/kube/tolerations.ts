import { arrayAt, stringAt, type Path } from './json.js';

export const TAINT_EFFECTS = ['NoSchedule', 'PreferNoSchedule', 'NoExecute'] as const;

export interface Taint {
  readonly key: string;
  readonly value: string;
  readonly effect: string;
}

/** An empty key or effect stands for all of them, and an empty operator for Equal. */
export interface Toleration extends Taint {
  readonly operator: string;
}

export function readTaints(root: unknown, ...path: Path): Taint[] {
  return arrayAt(root, ...path).map(readTaint);
}

export function tolerationsOf(pod: unknown): Toleration[] {
  return arrayAt(pod, 'spec', 'tolerations').map((entry) => ({
    ...readTaint(entry),
    operator: stringAt(entry, 'operator') ?? '',
  }));
}

export function tolerates(tolerations: readonly Toleration[], taint: Taint): boolean {
  return tolerations.some(
    ({ key, operator, value, effect }) =>
      (effect === '' || effect === taint.effect) &&
      (key === '' || key === taint.key) &&
      (operator === 'Exists' ||
        ((operator === 'Equal' || operator === '') && value === taint.value)),
  );
}

/** As `kubectl taint` takes it. */
export function formatTaint({ key, value, effect }: Taint): string {
  return `${key}${value && `=${value}`}:${effect}`;
}

function readTaint(entry: unknown): Taint {
  return {
    key: stringAt(entry, 'key') ?? '',
    value: stringAt(entry, 'value') ?? '',
    effect: stringAt(entry, 'effect') ?? '',
  };
}
