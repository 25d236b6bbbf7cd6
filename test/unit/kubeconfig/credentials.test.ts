import { loadInClusterCredentials } from '../../../src/kubeconfig/credentials.js';
import { loadKubeconfigCredentials } from '../../../src/kubeconfig/kubeconfig.js';
import { Scratch } from '../../support/scratch.js';

const scratch = new Scratch();
afterAll(() => scratch.remove());
const authorizationOf = async (credentials) =>
  Object.values((await credentials.requestOptions()).headers);

test("a pod's account is read from its mount, and again after a refusal", async () => {
  for (const [name, text] of Object.entries({
    token: 'first\n',
    'ca.crt': 'CA',
    namespace: 'berth',
  }))
    scratch.write(name, text);
  const credentials = loadInClusterCredentials(
    { KUBERNETES_SERVICE_HOST: '::1', KUBERNETES_SERVICE_PORT: '6443' },
    scratch.path,
  );
  expect([credentials.server.href, credentials.namespace]).toEqual([
    'https://[::1]:6443/',
    'berth',
  ]);
  expect(await authorizationOf(credentials)).toEqual(['Bearer first']);
  scratch.write('token', 'second');
  await credentials.refresh();
  expect(await authorizationOf(credentials)).toEqual(['Bearer second']);
});

test('kubeconfig files merge as in kubectl: the first to define a name wins, and paths are relative to it', async () => {
  const file = (folder, port, extra) => {
    scratch.write(`${folder}/token`, folder);
    const clusters = [{ name: 'c', cluster: { server: `https://127.0.0.1:${port}` } }];
    return scratch.write(`${folder}/config`, { clusters, ...extra });
  };
  const paths = [
    file('one', 1, { 'current-context': 'dev' }),
    file('two', 2, {
      users: [{ name: 'u', user: { tokenFile: 'token' } }],
      contexts: [{ name: 'dev', context: { cluster: 'c', user: 'u', namespace: 'shop' } }],
    }),
  ];
  const credentials = await loadKubeconfigCredentials(paths);
  expect([
    credentials.server.port,
    credentials.namespace,
    await authorizationOf(credentials),
  ]).toEqual(['1', 'shop', ['Bearer two']]);
  await expect(loadKubeconfigCredentials(paths, 'prod')).rejects.toThrow(
    'there is no context "prod"',
  );
});

test('an exec plugin supplies the token', async () => {
  const status = JSON.stringify({
    apiVersion: 'client.authentication.k8s.io/v1',
    kind: 'ExecCredential',
    status: { token: 'from-plugin' },
  });
  const path = scratch.write('exec', {
    'current-context': 'x',
    clusters: [{ name: 'c', cluster: { server: 'https://127.0.0.1:1' } }],
    users: [
      {
        name: 'u',
        user: { exec: { command: process.execPath, args: ['-p', JSON.stringify(status)] } },
      },
    ],
    contexts: [{ name: 'x', context: { cluster: 'c', user: 'u' } }],
  });
  expect(await authorizationOf(await loadKubeconfigCredentials([path]))).toEqual([
    'Bearer from-plugin',
  ]);
});
