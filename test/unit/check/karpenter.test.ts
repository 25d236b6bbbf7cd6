import { checkKarpenter } from '../../../src/check/karpenter.js';
import { ApiError } from '../../../src/cluster/api-errors.js';
import { Snapshot } from '../../../src/cluster/snapshot.js';
import { workload } from '../../support/objects.js';

const controller = (image, version) =>
  workload('Deployment', 'kube-system', 'karpenter', {
    metadata: {
      labels: { 'app.kubernetes.io/name': 'karpenter', 'app.kubernetes.io/version': version },
    },
    spec: { template: { spec: { containers: [{ name: 'controller', image }] } } },
  });

/** `served` is the one version of karpenter.sh that the API server has. */
function check(served, state, loadAware = { enabled: true, mode: 'enforce' }) {
  const json = async ({ path }) => {
    if (path !== `/apis/karpenter.sh/${served}`)
      throw Object.assign(Object.create(ApiError.prototype), { status: 404 });
  };
  return checkKarpenter({
    transport: { json },
    inventory: new Snapshot(state),
    installed: () => ({ config: { loadAware } }),
  });
}

test.each([
  [undefined, [], 'ok', /not installed/],
  ['v1alpha5', [], 'failed', /older than 1.0/],
  ['v1beta1', [], 'failed', /older than 1.0/],
  ['v1', [], 'warning', /version is not known/],
  [
    'v1',
    [controller('mirror.example:5000/controller:1.4.1@sha256:ab', '1.6.0')],
    'failed',
    /is Karpenter 1\.4/,
  ],
  [
    'v1',
    [controller('mirror.example/controller@sha256:ab', 'v1.0.8')],
    'failed',
    /is Karpenter 1\.0/,
  ],
  ['v1', [controller('mirror.example/controller:1.5.0')], 'ok', /accepts/],
  ['v1', [controller('mirror.example/controller:1.10.0')], 'ok', /accepts/],
  ['v1', [controller('mirror.example/controller:latest')], 'warning', /version is not known/],
])('with karpenter.sh/%s: %#', async (served, state, status, message) => {
  expect(await check(served, state)).toMatchObject({
    status,
    message: expect.stringMatching(message),
  });
});

test.each([{ enabled: false }, { enabled: true, mode: 'audit' }])(
  'any Karpenter is fine with %j',
  async (loadAware) => {
    expect((await check('v1beta1', [], loadAware)).status).toBe('ok');
  },
);
