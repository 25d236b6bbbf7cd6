import { createClusterProvider, mutationRequired, serveSliceWebhook } from '../../src/index.js';
import { ApiProxy } from '../support/api-proxy.js';
import { runBerth } from '../support/berth.js';
import { issueCertificate } from '../support/certificates.js';
import { ControlPlane } from '../support/control-plane.js';
import { deployBerth } from '../support/deployment.js';
import { send } from '../support/http.js';
import { ref } from '../support/kube-api.js';
import { job, pod, slice, SLICE_CRD, workload } from '../support/objects.js';
import { describeLive } from '../support/tools.js';
import { eventually, until } from '../support/wait.js';

const TYPO = { 'kubeslice.io/slice': 'rde' };
const config = { slice: { slices: [{ name: 'red', namespaces: ['shop'] }] } };

/** The tests run in order: each starts from the state that the one before it leaves. */
describeLive(
  'the record that decisions leave in the cluster',
  ['helm', 'kube-controller-manager'],
  () => {
    let plane, api, proxy, deployment;

    const ourEvents = (namespace) =>
      api.list('v1', 'Event', namespace, { fieldSelector: 'source=berth' });
    const described = (namespace, object, pattern) =>
      eventually(async () =>
        expect((await plane.kubectl(['describe', '-n', namespace, object])).stdout).toMatch(
          pattern,
        ),
      );

    beforeAll(async () => {
      plane = await ControlPlane.start({ controllerManager: true });
      api = plane.api;
      for (const name of ['typo', 'noisy', 'dry']) await plane.addNamespace(name, TYPO);
      await plane.addNamespace('shop', { 'kubeslice.io/slice': 'red' });
      proxy = await ApiProxy.start(plane);
      deployment = await deployBerth(plane, { config, server: proxy.server });
    });
    afterEach(() => (proxy.intercept = () => false));
    afterAll(() => plane?.stop());

    test('kubectl describe says why a workload is off its slice, once for all of its pods', async () => {
      await api.create(workload('Deployment', 'typo', 'web', { spec: { replicas: 5 } }));
      await api.create(job('typo', 'batch'));
      for (const object of ['deployment/web', 'job/batch'])
        await described(
          'typo',
          object,
          /Warning +SliceNotFound .*slice \(slice-not-found\): Slice "rde".*Correct the namespace's label/,
        );
      await until(
        'all have been reviewed',
        async () => (await api.list('v1', 'Pod', 'typo')).length === 6,
      );
      expect(await ourEvents('typo')).toHaveLength(2);
      expect(
        (await runBerth(['drift', '-n', 'typo', '--kubeconfig', plane.kubeconfig])).stdout,
      ).toMatch(/slice-not-found[^]*note: Correct/);
    });

    test('the log line names the slice and the owner', () =>
      eventually(() =>
        expect(deployment.berth.logs()).toContainEqual(
          expect.objectContaining({ sliceName: 'rde', owner: 'Job/batch' }),
        ),
      ));

    test('a dry run leaves nothing, and a bare pod leaves an Event on its namespace', async () => {
      await api.create(workload('Deployment', 'dry', 'rehearsal'), { dryRun: true });
      await api.create(pod('dry', 'rehearsal'), { dryRun: true });
      await api.create(pod('dry', 'real'));
      await eventually(async () =>
        expect(await ourEvents('dry')).toMatchObject([
          {
            involvedObject: { kind: 'Namespace', name: 'dry' },
            message: expect.stringMatching(/^Pod real: /),
          },
        ]),
      );
    });

    test('a namespace has a share of Events, and a hanging write of one delays no answer', async () => {
      const held = [];
      proxy.intercept = ({ url }, response) => url.endsWith('/noisy/events') && held.push(response);
      for (let index = 0; index < 30; index++)
        await api.create(workload('Deployment', 'noisy', `w${index}`, { spec: { replicas: 0 } }));
      await until('a write hangs', () => held.length > 0);
      expect((await api.create(pod('shop', 'web'))).metadata.labels).toHaveProperty([
        'kubeslice.io/slice',
      ]);
      // The minute may have turned once.
      expect(
        await deployment.berth.metric('berth_decision_events_dropped_total'),
      ).toBeGreaterThanOrEqual(10);
      for (const response of held) response.destroy();
    });

    test('audit mode gives a warning and an Event', async () => {
      await deployment.berth.kill();
      await deployment.configure({ config: { slice: { ...config.slice, mode: 'audit' } } });
      await deployment.start();
      const { warnings } = await api.create(workload('Deployment', 'shop', 'audited'));
      expect(warnings.join()).toContain(
        'berth slice (injected): Not applied in audit mode: Joins slice red.',
      );
      await described('shop', 'deployment/audited', /Normal +Audited .*Joins slice red/);
      expect(deployment.refusals()).toEqual([]);
    });

    describe('for a user with the stock view role', () => {
      const explainAs = async (account) => {
        const kubeconfig = plane.kubeconfigFor({ token: await plane.tokenFor('typo', account) });
        return runBerth(['explain', '-n', 'typo', 'deploy/web', '--kubeconfig', kubeconfig]);
      };
      beforeAll(async () => {
        await api.create(ref('v1', 'ServiceAccount', 'viewer', 'typo'));
        await plane.kubectl([
          'create',
          'clusterrolebinding',
          'viewer',
          '--clusterrole=view',
          '--serviceaccount=typo:viewer',
        ]);
        await plane.kubectl([
          'create',
          'clusterrolebinding',
          'reader',
          '--clusterrole=berth-reader',
          '--serviceaccount=typo:viewer',
        ]);
        await plane.kubectl([
          '-n',
          'typo',
          'create',
          'rolebinding',
          'local',
          '--clusterrole=view',
          '--serviceaccount=typo:default',
        ]);
      });

      test("Berth's Event gives the cause, and the answer counts as incomplete", () =>
        eventually(async () =>
          expect(await explainAs('default')).toMatchObject({
            status: 4,
            stdout: expect.stringContaining('(slice-not-found)'),
          }),
        ));

      test('the reader role gives the whole answer, and in one namespace alone a right is missing', async () => {
        await plane.addCrd(SLICE_CRD);
        await eventually(async () =>
          expect(await explainAs('viewer')).toMatchObject({
            stdout: expect.stringContaining('(slice-not-found)'),
            stderr: expect.stringContaining('using the installed configuration'),
          }),
        );
        expect(await explainAs('default')).toMatchObject({
          status: 4,
          stderr: expect.stringContaining('you may not create pods'),
        });
      });
    });

    test("the library's provider answers from the cluster, and its server has health routes", async () => {
      await plane.addNamespace('kubeslice-system');
      const provider = await createClusterProvider({ kubeconfig: plane.kubeconfig });
      const { ca, ...tls } = await issueCertificate();
      const webhook = await serveSliceWebhook({ provider, tls, port: 0 });
      try {
        const probe = async (path) =>
          (await send(`https://127.0.0.1:${webhook.port}${path}`, { ca })).status;
        await until('it is ready', async () => (await probe('/readyz')) === 200);
        expect(await probe('/healthz')).toBe(200);
        expect((await mutationRequired(pod('typo', 'web'), provider)).reason).toBe(
          'slice-not-found',
        );
        await api.createWithStatus(slice('rde', ['typo']));
        expect(await mutationRequired(pod('typo', 'web'), provider)).toMatchObject({
          required: true,
          slice: 'rde',
        });
      } finally {
        await webhook.close();
        provider.close();
      }
    });
  },
);
