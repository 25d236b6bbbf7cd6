import { engineOver } from '../../../support/engine.js';
import {
  job,
  merged,
  namespace,
  operatorOwned,
  pod,
  slice,
  sliceKeys,
  workload,
} from '../../../support/objects.js';

const KINDS = ['Deployment', 'StatefulSet', 'DaemonSet'];
const SLICE = 'kubeslice.io/slice';
const NETWORKS = 'networkservicemesh.io';
const OURS = 'kernel://vl3-service-red/nsm0';

const STATE = [
  ...['shop', 'unlisted', 'kube-system', 'kubeslice-system', 'spire'].map((name) =>
    namespace(name, { [SLICE]: 'red' }),
  ),
  ...['absent', 'blank', 'bare', 'multi', 'none', 'single', 'star'].map((name) =>
    namespace(name, { [SLICE]: name }),
  ),
  namespace('nameless', { [SLICE]: '' }),
  namespace('plain'),
  slice('red', ['shop', 'kube-system', 'kubeslice-system', 'spire']),
  { ...slice('blank', []), status: undefined },
  { ...slice('bare', []), status: { sliceConfig: {} } },
  slice('multi', ['multi'], { sliceOverlayNetworkDeploymentMode: 'multi-network' }),
  slice('none', ['none'], { sliceOverlayNetworkDeploymentMode: 'no-network' }),
  slice('single', ['single'], { sliceOverlayNetworkDeploymentMode: 'single-network' }),
  slice('star', ['*']),
];

const engine = engineOver(STATE);
const admit = (object, request) => engine.admit('slice', object, request);
const podWith = (metadata, spec) => pod('shop', 'web', { metadata, spec });
const withTemplate = (object, metadata) => merged(object, { spec: { template: { metadata } } });
const web = workload('Deployment', 'shop', 'web');
const injectedWeb = merged(withTemplate(web, sliceKeys('red')), {
  metadata: { labels: { [SLICE]: 'red' } },
});

describe('what is written', () => {
  test('a Pod with no maps gets each one in a single operation', async () => {
    expect((await admit(pod('shop', 'web'))).patch).toEqual([
      { op: 'add', path: '/metadata/annotations', value: sliceKeys('red').annotations },
      { op: 'add', path: '/metadata/labels', value: sliceKeys('red').labels },
    ]);
  });

  test.each(KINDS)(
    'a %s with no annotations or labels of its own gets the keys on its template',
    async (kind) => {
      const object = workload(kind, 'shop', 'web');
      expect((await admit(object)).object).toEqual({
        ...injectedWeb,
        kind,
        spec: { ...object.spec, template: injectedWeb.spec.template },
      });
    },
  );

  test.each(KINDS)('a %s whose template has no metadata gets it', async (kind) => {
    const object = { ...workload(kind, 'shop', 'web'), spec: { template: {} } };
    expect((await admit(object)).object.spec.template).toEqual({ metadata: sliceKeys('red') });
  });

  test('fields that Berth does not know, and values that could be normalised, are untouched', async () => {
    const initContainers = [
      {
        name: 'proxy',
        restartPolicy: 'Always',
        startupProbe: { tcpSocket: { port: 1 } },
        invented: [null],
      },
    ];
    const object = podWith(
      { annotations: { mine: 'kept' } },
      { initContainers, hostNetwork: false, overhead: { cpu: '0.5' } },
    );
    expect((await admit(object)).object).toEqual(merged(object, { metadata: sliceKeys('red') }));
  });

  test('the namespace comes from the request', async () => {
    expect((await admit({ ...web, metadata: { name: 'web' } }, { namespace: 'shop' })).code).toBe(
      'injected',
    );
  });

  test('a hostNetwork pod is injected, with a warning', async () => {
    expect(await admit(podWith({}, { hostNetwork: true }))).toMatchObject({
      result: 'patched',
      warnings: [expect.stringContaining('(host-network)')],
    });
  });

  test.each([
    ['the status annotation alone', { annotations: { 'kubeslice.io/status': 'injected' } }],
    ["another slice's keys", sliceKeys('blue')],
    ['its own pod type', { labels: { 'kubeslice.io/pod-type': 'db' } }],
  ])('a bare pod with %s is corrected', async (_case, metadata) => {
    expect((await admit(podWith(metadata))).object.metadata).toEqual(
      podWith(sliceKeys('red')).metadata,
    );
  });

  test.each([
    ['kernel://vpn/nsm1', `kernel://vpn/nsm1,${OURS}`],
    ['kernel://vl3-service-blue/nsm0,memif://vpn', `memif://vpn,${OURS}`],
    ['kernel://vl3-service-redder/nsm0', OURS],
    [`${OURS}, kernel://vpn/nsm1`, `${OURS}, kernel://vpn/nsm1`],
    [`${OURS},kernel://vl3-service-blue/nsm1`, OURS],
    [' , ', OURS],
  ])('the network list "%s" becomes "%s"', async (before, after) => {
    expect(
      (await admit(podWith({ annotations: { [NETWORKS]: before } }))).object.metadata.annotations[
        NETWORKS
      ],
    ).toBe(after);
  });
});

describe('skips', () => {
  const owner = {
    ownerReferences: [
      { apiVersion: 'apps/v1', kind: 'ReplicaSet', name: 'web-1', controller: true },
    ],
  };
  const selecting = (requirement) =>
    merged(web, { spec: { selector: { matchExpressions: [requirement] } } });

  test.each(
    [
      ['unsupported-kind', 'a ReplicaSet', false, workload('ReplicaSet', 'shop', 'web')],
      ['unsupported-kind', 'a Job', false, job('shop', 'web')],
      ['unsupported-kind', 'a CronJob', false, { ...job('shop', 'web'), kind: 'CronJob' }],
      [
        'unsupported-kind',
        "another group's StatefulSet",
        false,
        { ...web, kind: 'StatefulSet', apiVersion: 'apps.kruise.io/v1' },
      ],
      ['unsupported-kind', 'a subresource', false, web, { subResource: 'status', oldObject: {} }],
      [
        'unsupported-operation',
        'a pod UPDATE',
        false,
        pod('shop', 'web'),
        { oldObject: pod('shop', 'web') },
      ],
      ['unsupported-operation', 'a DELETE', false, web, { operation: 'DELETE', object: null }],
      [
        'mirror-pod',
        'a mirror pod',
        false,
        podWith({ annotations: { 'kubernetes.io/config.mirror': 'x' } }),
      ],
      ['no-namespace', 'no namespace anywhere', false, pod(undefined, 'web')],
      ...['kube-system', 'kubeslice-system', 'spire'].map((name) => [
        'namespace-excluded',
        name,
        false,
        pod(name, 'web'),
      ]),
      [
        'excluded-by-label',
        "KubeSlice's label",
        false,
        podWith({ labels: { 'kubeslice.io/exclude': 'true' } }),
      ],
      [
        'excluded-by-label',
        "Berth's label",
        false,
        podWith({ labels: { 'berth.dev/exclude': 'true' } }),
      ],
      [
        'excluded-by-label',
        'a label on the template',
        false,
        withTemplate(web, { labels: { 'kubeslice.io/exclude': 'true' } }),
      ],
      [
        'excluded-workload-only',
        'a label on the workload alone',
        true,
        merged(web, { metadata: { labels: { 'kubeslice.io/exclude': 'true' } } }),
      ],
      ['namespace-not-found', 'an unknown namespace', true, pod('nowhere', 'web')],
      ['namespace-not-opted-in', 'an unlabelled namespace', false, pod('plain', 'web')],
      ['slice-not-found', 'a missing Slice', true, pod('absent', 'web')],
      ['slice-not-found', 'a Slice with no status', true, pod('blank', 'web')],
      ['slice-not-found', 'an empty label', true, pod('nameless', 'web')],
      ['overlay-not-single-network', 'multi-network', false, pod('multi', 'web')],
      ['overlay-not-single-network', 'no-network', false, pod('none', 'web')],
      ['namespace-not-listed', 'a namespace that is not listed', true, pod('unlisted', 'web')],
      ['namespace-not-listed', 'a Slice with no isolation profile', true, pod('bare', 'web')],
      ['namespace-not-listed', 'a "*" in the list', true, pod('star', 'web')],
      ['already-injected', 'an injected pod', false, podWith(sliceKeys('red'))],
      [
        'already-injected',
        'scaling an injected workload',
        false,
        merged(injectedWeb, { spec: { replicas: 3 } }),
        { oldObject: injectedWeb },
      ],
      [
        'template-unchanged',
        'scaling an older workload',
        true,
        merged(web, { spec: { replicas: 3 } }),
        { oldObject: web },
      ],
      [
        'selector-conflict',
        'a selector on another slice',
        true,
        merged(web, { spec: { selector: { matchLabels: { [SLICE]: 'blue' } } } }),
      ],
      [
        'selector-conflict',
        'DoesNotExist on our label',
        true,
        selecting({ key: 'kubeslice.io/pod-type', operator: 'DoesNotExist' }),
      ],
      [
        'selector-conflict',
        'NotIn our value',
        true,
        selecting({ key: SLICE, operator: 'NotIn', values: ['red'] }),
      ],
      [
        'label-conflict',
        "a controller's pod with another slice",
        true,
        podWith({ ...owner, labels: { [SLICE]: 'blue' } }),
      ],
      ['malformed-object', 'labels that are a list', true, podWith({ labels: ['a'] })],
      ['malformed-object', 'no template', true, { ...web, spec: null }],
    ].map(([code, name, warns, object, request]) => ({ code, name, warns, object, request })),
  )('$code: $name', async ({ code, warns, object, request }) => {
    const warnings = warns ? [expect.stringContaining(`berth slice (${code}): `)] : [];
    expect(await admit(object, request)).toMatchObject({
      code,
      result: 'skipped',
      patch: [],
      warnings,
    });
  });

  test.each([
    ['True in place of true', podWith({ labels: { 'kubeslice.io/exclude': 'True' } })],
    [
      'an annotation in place of the label',
      podWith({ annotations: { 'kubeslice.io/exclude': 'true' } }),
    ],
    ['an explicit single-network', pod('single', 'web')],
    [
      'a selector that our value satisfies',
      selecting({ key: SLICE, operator: 'In', values: ['red', 'blue'] }),
    ],
    ["a controller's pod with none of our labels", podWith(owner)],
  ])('%s is no reason to skip', async (_case, object) => {
    expect((await admit(object)).code).toBe('injected');
  });
});

describe('updates', () => {
  test('a write that changes the template injects it', async () => {
    const { object } = await admit(withTemplate(web, { annotations: { release: '2' } }), {
      oldObject: web,
    });
    expect(object).toEqual(withTemplate(injectedWeb, { annotations: { release: '2' } }));
  });

  test('replacing an injected workload with its original manifest restores the stored template', async () => {
    expect((await admit(web, { oldObject: injectedWeb })).object).toEqual(injectedWeb);
  });

  test('the warning for an unchanged template names the command', async () => {
    expect((await admit(web, { oldObject: web })).warnings[0]).toMatch(
      /kubectl rollout restart deployment\/web -n shop$/,
    );
  });

  test.each(['kubeslice.io/exclude', 'berth.dev/exclude'])(
    'the write that adds %s to the template removes our keys',
    async (label) => {
      const metadata = {
        labels: { [label]: 'true' },
        annotations: { [NETWORKS]: `memif://vpn,${OURS}` },
      };
      const { code, object } = await admit(withTemplate(injectedWeb, metadata), {
        oldObject: injectedWeb,
      });
      expect(code).toBe('withdrawn');
      expect(object.spec.template.metadata).toEqual({
        labels: { app: 'web', [label]: 'true' },
        annotations: { [NETWORKS]: 'memif://vpn' },
      });
      expect(object.metadata.labels).toEqual({});
      expect((await admit(object, { oldObject: injectedWeb })).patch).toEqual([]);
    },
  );

  test('a label that the selector needs is not withdrawn', async () => {
    const selecting = merged(injectedWeb, {
      spec: { selector: { matchLabels: { [SLICE]: 'red' } } },
    });
    const { object } = await admit(
      withTemplate(selecting, { labels: { 'berth.dev/exclude': 'true' } }),
      { oldObject: selecting },
    );
    expect(object.spec.template.metadata).toEqual({
      labels: { app: 'web', 'berth.dev/exclude': 'true', [SLICE]: 'red' },
      annotations: {},
    });
  });

  test('keys are not withdrawn in a namespace that never opted in', async () => {
    const excluded = withTemplate(injectedWeb, { labels: { 'kubeslice.io/exclude': 'true' } });
    const elsewhere = merged(excluded, { metadata: { namespace: 'plain' } });
    expect(await admit(elsewhere)).toMatchObject({ code: 'namespace-not-opted-in', patch: [] });
    expect((await engine.explain(elsewhere)).operations).toEqual([]);
    expect((await admit(excluded)).code).toBe('withdrawn');
  });

  test('withdrawing never starts a rollout of its own', async () => {
    const excluded = withTemplate(injectedWeb, { labels: { 'berth.dev/exclude': 'true' } });
    expect(
      (await admit(merged(excluded, { spec: { replicas: 3 } }), { oldObject: excluded })).patch,
    ).toEqual([]);
  });
});

test("configured slices win over KubeSlice's objects, and work without them", async () => {
  const configured = engineOver(STATE, {
    slice: {
      slices: [
        { name: 'red', namespaces: ['unlisted'] },
        { name: 'absent', namespaces: ['absent'] },
      ],
    },
  });
  const codes = ['unlisted', 'absent', 'shop'].map(
    async (name) => (await configured.admit('slice', pod(name, 'web'))).code,
  );
  expect(await Promise.all(codes)).toEqual(['injected', 'injected', 'namespace-not-listed']);
});

test('the trace lists the checks in order, and ends with the one that decided', async () => {
  const [{ steps }] = (await engine.explain(pod('unlisted', 'web'))).verdicts;
  expect(steps.slice(-3)).toEqual([
    { text: 'slice red exists', holds: true },
    { text: 'slice red has a single-network overlay', holds: true },
    { text: 'slice red lists namespace unlisted', holds: false },
  ]);
});

describe.each([
  ['an operator owns the workload', engine, operatorOwned, 'owned-by-operator'],
  [
    'slice.templates is false',
    engineOver(STATE, { slice: { templates: false } }),
    {},
    'templates-off',
  ],
])('when %s', (_case, over, overrides, code) => {
  const original = merged(web, overrides);

  test('the template is left alone, with no warning and no drift', async () => {
    const leftAlone = { code, patch: [], warnings: [] };
    expect(await over.admit('slice', original)).toMatchObject(leftAlone);
    expect(await over.admit('slice', original, { oldObject: original })).toMatchObject(leftAlone);
    expect(await over.drift(original)).toEqual([]);
    expect((await over.admit('slice', podWith(operatorOwned.metadata))).code).toBe('injected');
  });

  test('a template that is injected already stays so, which restarts nothing', async () => {
    const oldObject = merged(injectedWeb, overrides);
    expect((await over.admit('slice', original, { oldObject })).object).toEqual(oldObject);
  });
});
