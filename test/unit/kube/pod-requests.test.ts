import { expect, test } from '@jest/globals';
import { formatAmount, podRequests } from '../../../src/kube/pod-requests.js';

const cpu = (amount: string) => ({ resources: { requests: { cpu: amount } } });
const sidecar = (amount: string) => ({ ...cpu(amount), restartPolicy: 'Always' });

test.each([
  ['containers add up', { containers: [cpu('250m'), cpu('1')] }, { cpu: '1250m' }],
  [
    'the largest init container counts if it is larger',
    { initContainers: [cpu('3'), cpu('2')], containers: [cpu('1')] },
    { cpu: '3' },
  ],
  [
    'a sidecar runs beside the containers',
    { initContainers: [sidecar('1')], containers: [cpu('2')] },
    { cpu: '3' },
  ],
  [
    'a sidecar runs beside later init containers only',
    { initContainers: [cpu('5'), sidecar('2'), cpu('4')], containers: [cpu('1')] },
    { cpu: '6' },
  ],
  [
    'a limit stands in for a missing request',
    { containers: [{ resources: { requests: { cpu: 1 }, limits: { cpu: 2, memory: '1Gi' } } }] },
    { cpu: '1', memory: '1Gi' },
  ],
  [
    'pod-level requests replace the sum, and overhead is added',
    { containers: [cpu('1')], ...cpu('4'), overhead: { cpu: '100m' } },
    { cpu: '4100m' },
  ],
  ['what is not a quantity is left out', { containers: [cpu('many'), null] }, {}],
])('%s', (_name, spec, expected) => {
  const requests = [...podRequests({ spec })].map(([name, amount]) => [
    name,
    formatAmount(name, amount),
  ]);
  expect(Object.fromEntries(requests)).toEqual(expected);
});
