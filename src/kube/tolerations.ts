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
    operator: asString(entry.operator) ?? '',
    ...readTaint(entry),
  }));
}

export function tolerates(tolerations: readonly Toleration[], taint: Taint): boolean {
  return tolerations.some(
    (toleration) =>
      (toleration.effect === '' || toleration.effect === taint.effect) &&
      (toleration.key === '' || toleration.key === taint.key) &&
      toleratesValue(toleration, taint.value),
  );
}

function toleratesValue({ operator, value }: Toleration, taintValue: string): boolean {
  if (operator === 'Exists') return true;
  if (operator === 'Equal' || operator === '') return value === taintValue;
  const [bound, actual] = [int64Of(value), int64Of(taintValue)];
  if (bound === undefined || actual === undefined) return false;
  return (operator === 'Gt' && actual > bound) || (operator === 'Lt' && actual < bound);
}

/** Unlike node affinity, a toleration compares no number that has a plus sign or a leading zero. */
function int64Of(text: string): bigint | undefined {
  if (!/^(0|-?[1-9]\d{0,18})$/.test(text)) return undefined;
  const number = BigInt(text);
  return BigInt.asIntN(64, number) === number ? number : undefined;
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
