import type * as api from '@kubernetes/client-node';
import type { Pod } from './objects.js';
import { asString, itemsOf, type Unchecked, type UncheckedList } from './unchecked.js';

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

export function readTaints(list: UncheckedList<api.V1Taint> | undefined): Taint[] {
  return itemsOf(list).map(readTaint);
}

export function tolerationsOf(pod: Pod): Toleration[] {
  return itemsOf(pod.spec?.tolerations).map((entry) => ({
    ...readTaint(entry),
    operator: asString(entry.operator) ?? '',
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

function readTaint(entry: Unchecked<api.V1Taint>): Taint {
  return {
    key: asString(entry.key) ?? '',
    value: asString(entry.value) ?? '',
    effect: asString(entry.effect) ?? '',
  };
}
