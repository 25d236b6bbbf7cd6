import { cpSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { parseAllDocuments } from 'yaml';
import { grantsOf } from '../../src/cluster/permission.js';
import { assemble } from '../../src/config/assembly.js';
import { parseConfig } from '../../src/config/load.js';
import { FEATURES } from '../../src/features/registry.js';
import { allPermissions } from '../../src/installation/permissions.js';
import { systemClock } from '../../src/runtime/clock.js';
import { renderChart } from '../support/chart.js';
import { merged } from '../support/objects.js';
import { succeed } from '../support/processes.js';
import { ROOT, Scratch } from '../support/scratch.js';
import { describeWith, tool } from '../support/tools.js';

const ACCOUNTS = {
  webhook: ['berth'],
  controllers: ['berth-controllers'],
  both: ['berth', 'berth-controllers'],
};
const ofKind = (objects, kind) => objects.filter((object) => object.kind === kind);
const words = (...parts) => parts.map((part) => part || '-').join(' ');

/** Each verb that a binding gives, as "account verb group resource namespace name". */
function rightsIn(objects) {
  return objects.flatMap(({ subjects = [], roleRef, metadata: { namespace } }) =>
    subjects.flatMap((subject) =>
      ofKind(objects, roleRef.kind)
        .find(({ metadata }) => metadata.name === roleRef.name && metadata.namespace === namespace)
        .rules.flatMap(({ verbs, apiGroups: [group], resources, resourceNames = [undefined] }) =>
          verbs.flatMap((verb) =>
            resources.flatMap((resource) =>
              resourceNames.map((name) =>
                words(subject.name, verb, group, resource, namespace, name),
              ),
            ),
          ),
        ),
    ),
  );
}

/** Any key may be left out, so that the chart must know its default. */
const some = (model) => fc.record(model, { requiredKeys: [] });
const pool = (name, scaleTarget) => ({
  name,
  labels: { pool: name },
  ...(scaleTarget && { maxNodes: 3, scaleTarget: { name, ...scaleTarget } }),
});
const POOLS = [
  pool('plain'),
  pool('namespaced', {
    apiVersion: 'cluster.x-k8s.io/v1beta2',
    kind: 'MachineDeployment',
    namespace: 'machines',
  }),
  pool('irregular', { apiVersion: 'example.test/v1', kind: 'Colony', plural: 'colonies' }),
];
const someValues = fc
  .tuple(
    fc.record(
      Object.fromEntries(
        FEATURES.map(({ configKey }) => [configKey, fc.record({ enabled: fc.boolean() })]),
      ),
    ),
    fc.record({
      enrichment: some({
        mode: fc.constantFrom('audit', 'enforce'),
        controller: fc.boolean(),
        nodeLabels: fc.subarray(['example.test/rack']),
      }),
      selection: some({ pools: fc.subarray(POOLS), nodeGroupLabels: fc.subarray(['pool']) }),
      nodeMetric: some({ reporter: fc.boolean(), configMap: some({ name: fc.constant('other') }) }),
      dns: some({ gatewayRoutes: fc.boolean() }),
      drift: some({ enabled: fc.boolean() }),
      events: some({ enabled: fc.boolean() }),
    }),
    fc.constantFrom(
      { provider: 'dnsendpoint' },
      { provider: 'rfc2136', rfc2136: { host: 'dns.invalid', tsigKeyName: 'key' } },
    ),
    fc.constantFrom('selfManaged', 'certManager'),
  )
  .map(([enabled, settings, provider, source]) => ({
    controllers: { separate: true },
    certs: { source },
    dns: { tsigSecret: { name: 'tsig' } },
    config: [settings, { dns: { ...provider, ownerId: 'test', zones: ['example.test'] } }].reduce(
      merged,
      enabled,
    ),
  }));

describeWith("the chart's RBAC", ['helm', 'kubectl'], () => {
  test('is what check asks for, and covers every source, whatever the settings', () =>
    fc.assert(
      fc.asyncProperty(someValues, async (values) => {
        const objects = await renderChart(values);
        const rights = new Set(rightsIn(objects));
        const config = parseConfig({
          name: 'config.yaml',
          text: ofKind(objects, 'ConfigMap')[0].data['config.yaml'],
        });
        const settings = merged(config, { certs: { lateWebhookName: 'zz-berth' } });
        const asked = allPermissions()
          .flatMap((permission) => grantsOf(permission, settings, 'berth'))
          .flatMap(({ account, verb, resource: { group, plural }, subresource, namespace, name }) =>
            ACCOUNTS[account].map((holder) =>
              words(
                holder,
                verb,
                group,
                subresource ? `${plural}/${subresource}` : plural,
                namespace,
                name,
              ),
            ),
          );
        expect(rights).toEqual(new Set(asked));

        const { engine, monitors, controllers } = assemble(config, systemClock, 'berth');
        const sourcesOf = (parts) => parts.flatMap(({ sources }) => sources);
        const denied = (account, sources) =>
          sources.filter(({ resource: { group, plural }, namespace, fields = [] }) => {
            const name = fields.find(({ field }) => field === 'metadata.name')?.value;
            return ![[], [namespace], [undefined, name]].some(([where, which]) =>
              rights.has(words(account, 'watch', group, plural, where, which)),
            );
          });
        expect(denied('berth', [...engine.admissionSources(), ...sourcesOf(monitors)])).toEqual([]);
        expect(denied('berth-controllers', sourcesOf(controllers))).toEqual([]);
      }),
      { seed: 1, numRuns: 16, endOnFailure: true },
    ));

  test('the write guard and the FlowSchema are on when their values are absent', async () => {
    const objects = await renderChart({ writeGuard: null, flowSchema: null, forKustomize: null });
    expect(objects.map(({ kind, metadata }) => `${kind} ${metadata.name}`)).toEqual(
      expect.arrayContaining(['ValidatingAdmissionPolicyBinding berth-pods', 'FlowSchema berth']),
    );
  });

  test.each([{ namespace: 'platform' }, { namePrefix: 'acme-' }, { nameSuffix: '-two' }])(
    'in the plain manifests, every reference follows the overlay %j',
    async (overlay) => {
      const scratch = new Scratch();
      cpSync(join(ROOT, 'manifests'), join(scratch.path, 'base'), { recursive: true });
      scratch.write('overlay/kustomization.yaml', { resources: ['../base'], ...overlay });
      const { stdout } = await succeed(tool('kubectl'), [
        'kustomize',
        join(scratch.path, 'overlay'),
      ]);
      scratch.remove();
      const objects = parseAllDocuments(stdout).map((each) => each.toJS());
      const namesOf = (kind) => ofKind(objects, kind).map(({ metadata }) => metadata.name);
      const [{ name, namespace }] = ofKind(objects, 'ServiceAccount').map(
        ({ metadata }) => metadata,
      );

      expect(
        ofKind(objects, 'ValidatingAdmissionPolicyBinding').map(({ spec }) => spec.policyName),
      ).toEqual(namesOf('ValidatingAdmissionPolicy'));
      const secrets = ofKind(objects, 'ValidatingAdmissionPolicy').find(({ metadata }) =>
        metadata.name.includes('secrets'),
      );
      expect(secrets.spec.matchConstraints.namespaceSelector.matchExpressions[0].values).toEqual([
        namespace,
      ]);
      expect(ofKind(objects, 'FlowSchema')[0].spec).toMatchObject({
        priorityLevelConfiguration: { name: namesOf('PriorityLevelConfiguration')[0] },
        rules: [{ subjects: [{ serviceAccount: { name, namespace } }] }],
      });
      expect(rightsIn(objects)).toEqual(
        expect.arrayContaining([
          words(name, 'watch', 'apps', 'deployments', namespace, namesOf('Deployment')[0]),
          words(name, 'obey', 'berth.dev', 'writeguards', '', ''),
        ]),
      );
    },
  );
});
