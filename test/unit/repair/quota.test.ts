import { ApiError, ForbiddenError } from '../../../src/cluster/api-errors.js';
import { Snapshot } from '../../../src/cluster/snapshot.js';
import { findFullQuota } from '../../../src/repair/quota.js';
import { pod } from '../../support/objects.js';

const resources = { requests: { cpu: '100m' }, limits: { cpu: '200m' } };
const old = pod('shop', 'old', { spec: { containers: [{ name: 'app', resources }] } });
const quota = (name, resource, used, hard) => ({
  apiVersion: 'v1',
  kind: 'ResourceQuota',
  metadata: { namespace: 'shop', name },
  status: { used: { [resource]: used }, hard: { [resource]: hard } },
});
const FULL = quota('full', 'pods', '2', '2');
const refusal = new ForbiddenError('any text', 'any text', true);

/** As the API server answers, where admission adds a sidecar that requests `cpu`. */
const addingSidecar = (cpu) => async (sent) => {
  if (sent.spec.activeDeadlineSeconds < 0) throw new ApiError(422, 'invalid');
  const sidecar = { name: 'sidecar', resources: { requests: { cpu } } };
  return { ...sent, spec: { containers: [...sent.spec.containers, sidecar] } };
};
const find = async (objects, { count = 1, send = addingSidecar('0'), error = refusal } = {}) =>
  (await findFullQuota(new Snapshot(objects), error, { pod: old, old, count, send }))?.name;

test.each([
  ['0', 1, [FULL], 'full'],
  ['0', 1, [quota('full', 'pods', '3', '2')], undefined],
  ['0', 3, [quota('full', 'limits.cpu', '1', '1')], 'full'],
  ['5m', 1, [quota('full', 'requests.cpu', '1', '1')], undefined],
  ['5m', 2, [quota('full', 'requests.cpu', '990m', '1')], 'full'],
  ['5m', 3, [quota('full', 'requests.cpu', '990m', '1')], undefined],
  ['0', 1, [FULL, quota('other', 'cpu', '1', '1')], undefined],
  ['0', 1, [FULL, quota('other', 'services', '3', '2')], 'full'],
  ['0', 1, [quota('roomy', 'cpu', '1', '2')], undefined],
])('a new pod with a sidecar of %s, %i times, under %j', async (cpu, count, quotas, name) => {
  expect(await find(quotas, { count, send: addingSidecar(cpu) })).toBe(name);
});

test('a full quota excuses no refusal that may have another cause', async () => {
  const send = () => Promise.reject(refusal);
  const labels = { 'pod-security.kubernetes.io/enforce': 'baseline' };
  const strict = { apiVersion: 'v1', kind: 'Namespace', metadata: { name: 'shop', labels } };
  expect([
    await find([FULL], { error: new ForbiddenError('exceeded quota: full') }),
    await find([FULL], { send }),
    await find([FULL, strict]),
    await find([quota('full', 'limits.cpu', '1', '1')], { send }),
  ]).toEqual(Array(4).fill(undefined));
});
