import { expect, test } from '@jest/globals';
import { formatTaint, tolerates, tolerationsOf } from '../../../src/kube/tolerations.js';

const taint = { key: 'team', value: 'ml', effect: 'NoSchedule' };

test.each([
  [{ key: 'team', value: 'ml' }, true],
  [{ key: 'team', operator: 'Equal', value: 'ml', effect: 'NoSchedule' }, true],
  [{ key: 'team', operator: 'Exists' }, true],
  [{ operator: 'Exists' }, true],
  [{ key: 'team' }, false],
  [{ key: 'team', value: 'web' }, false],
  [{ key: 'other', operator: 'Exists' }, false],
  [{ operator: 'Exists', effect: 'NoExecute' }, false],
  [{ key: 'team', operator: 'Like', value: 'ml' }, false],
])('%j tolerates team=ml:NoSchedule: %s', (toleration, expected) => {
  expect(tolerates(tolerationsOf({ spec: { tolerations: [toleration] } }), taint)).toBe(expected);
});

test('a taint is written as kubectl takes it', () => {
  expect([taint, { ...taint, value: '' }].map(formatTaint)).toEqual([
    'team=ml:NoSchedule',
    'team:NoSchedule',
  ]);
});
