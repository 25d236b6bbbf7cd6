import { ForbiddenError } from '../../../src/cluster/api-errors.js';
import { Snapshot } from '../../../src/cluster/snapshot.js';
import { hasRoomInPlaceOf, quotaRefusalOf } from '../../../src/repair/quota.js';
import { pod } from '../../support/objects.js';

const resources = { requests: { cpu: '100m' }, limits: { cpu: '200m' } };
const old = pod('shop', 'old', { spec: { containers: [{ name: 'app', resources }] } });
const quota = (name, resource, used, hard) => ({
  apiVersion: 'v1',
  kind: 'ResourceQuota',
  metadata: { namespace: 'shop', name },
  status: { used: { [resource]: used }, hard: { [resource]: hard } },
});

test.each([
  ['pods=1', 1, [quota('full', 'pods', '2', '2')], true],
  ['pods=1', 1, [quota('full', 'pods', '3', '2')], false],
  ['limits.cpu=200m', 3, [quota('full', 'limits.cpu', '1', '1')], true],
  ['requests.cpu=105m', 1, [quota('full', 'requests.cpu', '1', '1')], false],
  ['requests.cpu=105m', 2, [quota('full', 'requests.cpu', '990m', '1')], true],
  ['requests.cpu=105m', 3, [quota('full', 'requests.cpu', '990m', '1')], false],
  ['pods=1', 1, [quota('full', 'pods', '2', '2'), quota('other', 'cpu', '1', '1')], false],
  ['pods=1', 1, [quota('full', 'pods', '2', '2'), quota('other', 'services', '3', '2')], true],
])('a new pod that asks for %s, %i times, under %j', async (requested, count, quotas, fits) => {
  const refusal = quotaRefusalOf(
    new ForbiddenError(`exceeded quota: full, requested: ${requested}, used: x, limited: x`),
  );
  expect(await hasRoomInPlaceOf(new Snapshot(quotas), refusal, old, count)).toBe(fits);
});
