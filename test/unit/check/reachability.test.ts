import { checkCaBundles } from '../../../src/check/certificate.js';
import { contextOf, runCheck } from '../../../src/check/context.js';
import { checkEndpoints } from '../../../src/check/replicas.js';
import { ForbiddenError } from '../../../src/cluster/api-errors.js';
import { Snapshot } from '../../../src/cluster/snapshot.js';
import { explainReachability } from '../../../src/explain/reachability.js';
import { issueCertificate } from '../../support/certificates.js';

const DAY = 86_400_000;
const { ca } = await issueCertificate();

function clusterWith({ ready = [true], serverAheadMs = 0, caBundle = btoa(ca) }) {
  const clientConfig = { caBundle, service: { namespace: 'berth', name: 'berth' } };
  const endpointSlice = {
    apiVersion: 'discovery.k8s.io/v1',
    kind: 'EndpointSlice',
    metadata: { name: 'a', namespace: 'berth', labels: { 'kubernetes.io/service-name': 'berth' } },
    endpoints: ready.map((each) => ({
      conditions: each === 'terminating' ? { ready: false, terminating: true } : { ready: each },
    })),
  };
  return {
    inventory: new Snapshot([endpointSlice]),
    clock: { now: () => Date.now() + serverAheadMs },
    installation: {
      registrations: [{ metadata: { name: 'berth' }, webhooks: [{ name: 'a', clientConfig }] }],
    },
  };
}

test.each([
  [{}, 'ok', 'ok'],
  [{ ready: [undefined] }, 'ok', 'ok'],
  [{ ready: [true, false] }, 'ok', 'warning'],
  [{ ready: [true, 'terminating'] }, 'ok', 'ok'],
  [{ ready: ['terminating'] }, 'ok', 'failed'],
  [{ ready: [false] }, 'ok', 'failed'],
  [{ ready: [] }, 'ok', 'failed'],
  [{ serverAheadMs: 2 * DAY }, 'failed', 'ok'],
  [{ serverAheadMs: -2 * DAY }, 'failed', 'ok'],
  [{ caBundle: '' }, 'failed', 'ok'],
])(
  'with %j the CA is %s and the endpoints are %s, and explain agrees',
  async (shape, ...statuses) => {
    const cluster = clusterWith(shape);
    const context = contextOf(cluster);
    expect([checkCaBundles(context).status, (await checkEndpoints(context)).status]).toEqual(
      statuses,
    );
    const [, ...steps] = await explainReachability({ engine: { hooks: [] } }, cluster);
    expect(steps.map(({ holds }) => holds)).toEqual(statuses.map((status) => status !== 'failed'));
  },
);

test('what the user may not read is unknown, and a bug is not', async () => {
  const registrations = new ForbiddenError('GET /a: 403 denied', 'denied');
  const context = contextOf({ ...clusterWith({}), installation: { registrations } });
  expect(await runCheck(() => checkEndpoints(context))).toEqual({
    status: 'unknown',
    message: 'Not checked: denied.',
    remedy: expect.stringContaining('more rights'),
  });
  await expect(runCheck(() => Promise.reject(new TypeError('bug')))).rejects.toThrow(TypeError);
});
