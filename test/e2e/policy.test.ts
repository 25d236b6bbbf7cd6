import { decodeReview } from '../../src/admission/review.js';
import { policyInjects } from '../../src/features/slice/cel/policy.js';
import { runBerth } from '../support/berth.js';
import { ControlPlane, POLICY_FLAGS } from '../support/control-plane.js';
import { deployBerth } from '../support/deployment.js';
import { engineOver } from '../support/engine.js';
import { pod, POLICY_MARK, review, SLICE_CRD, sliceKeys, workload } from '../support/objects.js';
import { CONFIGURATION } from '../support/release.js';
import {
  CONFIG,
  CONFIGURED,
  draw,
  NAMESPACES,
  NETWORKS,
  OBJECTS,
  sample,
  SELECTORS,
  SLICE,
  SLICES,
} from '../support/slice-samples.js';
import { describeLive } from '../support/tools.js';
import { until } from '../support/wait.js';

/** The tests run in order: each starts from the state that the one before it leaves. */
describeLive('the webhook alone, with its condition, and behind the policy', ['helm'], () => {
  let plane, api, deployment, pods, expected;
  const replicaSets = [];

  function podOf({ space, carries, labels, annotations, networks, isCopy, owner }) {
    const { name, labels: own } = space.metadata;
    const carried = carries === 'own' ? own[SLICE] : carries;
    const keys = carried ? sliceKeys(carried) : {};
    const metadata = {
      labels: {
        ...keys.labels,
        ...(isCopy && !owner && carried && { [POLICY_MARK]: carried }),
        ...labels,
      },
      annotations: {
        ...keys.annotations,
        ...annotations,
        ...(networks !== undefined && { [NETWORKS]: networks }),
      },
    };
    const replicaSet = replicaSets.find(
      (each) => each.metadata.namespace === name && each.metadata.name === owner,
    );
    if (replicaSet) {
      // Undoing the policy takes every slice key off, so these pods bring none of their own.
      if (SELECTORS[owner].length > 0)
        Object.assign(metadata, {
          labels: {},
          annotations: networks ? { [NETWORKS]: 'kernel://own/eth1' } : {},
        });
      metadata.ownerReferences = [
        {
          apiVersion: 'apps/v1',
          kind: 'ReplicaSet',
          name: owner,
          uid: replicaSet.metadata.uid,
          controller: true,
        },
      ];
    } else if (owner) {
      metadata.ownerReferences = [
        {
          apiVersion: 'example.com/v1',
          kind: 'Thing',
          name: 'a',
          uid: 'u',
          controller: owner === 'custom',
        },
      ];
    }
    return pod(name, 'web', { metadata });
  }

  /** The pod as it would be stored, without what differs on every create, and without the policy's mark. */
  async function admitted(object) {
    const { metadata, spec } = await api.create(object, { dryRun: true });
    const labels = Object.entries(metadata.labels ?? {}).filter(([key]) => key !== POLICY_MARK);
    const annotations = Object.entries(metadata.annotations ?? {}).filter(
      ([key]) => key !== 'berth.dev/controller-labels',
    );
    const stable = {
      ...metadata,
      annotations,
      uid: '',
      creationTimestamp: '',
      managedFields: [],
      labels,
    };
    return { metadata: stable, spec: JSON.stringify(spec).replace(/kube-api-access-\w+/g, '') };
  }

  async function expectTheSame() {
    const before = await deployment.berth.metric('berth_admission_decisions_total');
    for (const [index, object] of pods.entries())
      expect({ object, ...(await admitted(object)) }).toEqual({ object, ...expected[index] });
    return (await deployment.berth.metric('berth_admission_decisions_total')) - before;
  }

  const handlerOf = async (object) => {
    const args = ['explain', '-f', '-', '-o', 'json', '--kubeconfig', plane.kubeconfig];
    const { stdout } = await runBerth(args, { input: JSON.stringify(object) });
    const [{ features, pods: planned }] = JSON.parse(stdout).objects;
    return (planned[0]?.features ?? features)[0].handledBy;
  };
  const memberOf = (name, listed) =>
    NAMESPACES.find(
      ({ metadata }) => metadata.labels[SLICE] === name && listed.includes(metadata.name),
    ).metadata.name;
  const [RED, GREEN] = [memberOf('red', CONFIGURED[0]), memberOf('green', OBJECTS[1])];
  let callsWithCondition;

  beforeAll(async () => {
    plane = await ControlPlane.start({ flags: POLICY_FLAGS });
    api = plane.api;
    await plane.addCrd(SLICE_CRD);
    await plane.addNamespace('kubeslice-system');
    for (const each of SLICES) await api.createWithStatus(each);
    for (const { metadata } of NAMESPACES) {
      await plane.addNamespace(metadata.name, metadata.labels);
      for (const [name, matchExpressions] of Object.entries(SELECTORS))
        replicaSets.push(
          await api.create(
            workload('ReplicaSet', metadata.name, name, {
              spec: { selector: { matchExpressions } },
            }),
          ),
        );
    }
    deployment = await deployBerth(plane, { config: CONFIG });
    pods = draw(sample, 3, 700).map(podOf);

    const { webhooks } = await api.get(CONFIGURATION);
    const forPods = webhooks.find(({ name }) => name === 'slice-pods.berth.dev');
    const everyPod = { ...forPods, name: 'all.berth.dev', matchConditions: [], objectSelector: {} };
    const audited = webhooks.find(({ name }) => name === 'audit-slice-pods.berth.dev');
    await api.patch(CONFIGURATION, { webhooks: [everyPod, audited] });
    await plane.webhooksSettled();
    expected = [];
    for (const object of pods) expected.push(await admitted(object));
  });
  afterAll(() => plane?.stop());

  test('the samples reach every outcome that a pod can have', async () => {
    const metrics = (await deployment.berth.probe('/metrics')).text;
    for (const reason of [
      'injected',
      'already-injected',
      'label-conflict',
      'network-corrected',
      'selector-conflict',
      'slice-not-found',
      'namespace-not-listed',
      'overlay-not-single-network',
    ])
      expect(metrics).toContain(`reason="${reason}"`);
  });

  test("the chart's entries give what one entry for every pod gives", async () => {
    await api.patch(CONFIGURATION, { webhooks: [] });
    await deployment.configure({ config: CONFIG });
    callsWithCondition = await expectTheSame();
    expect(await handlerOf(pod(RED, 'web'))).toBe('webhook');
    expect(await handlerOf(workload('Deployment', RED, 'web'))).toBeUndefined();
  });

  test('the policy saves calls, and changes no pod but for its mark', async () => {
    await deployment.configure({ config: CONFIG, values: { admissionPolicy: { enabled: true } } });
    for (const name of [RED, GREEN, 'selected', 'labelled']) {
      await until(
        `the policy handles ${name}`,
        async () =>
          (await api.create(pod(name, 'web'), { dryRun: true })).metadata.labels[POLICY_MARK],
      );
    }
    expect(await expectTheSame()).toBeLessThan(callsWithCondition);
  });

  test('explain says which of the two handles a pod', async () => {
    const unusual = { metadata: { annotations: { [NETWORKS]: 'kernel://café' } } };
    expect(await handlerOf(pod(RED, 'web'))).toBe('policy');
    expect(await handlerOf(pod(GREEN, 'web'))).toBe('policy');
    expect(await handlerOf(pod(RED, 'web', unusual))).toBe('webhook');
    expect(await handlerOf(pod('audited', 'web'))).toBe('webhook');
  });

  test('the policy takes a slice with thousands of namespaces', async () => {
    const crowd = Array.from({ length: 5000 }, (_, index) => `a-team-with-a-long-name-${index}`);
    const slices = [{ name: 'crowd', namespaces: crowd }, ...CONFIG.slice.slices];
    await plane.addNamespace(crowd.at(-1), { [SLICE]: 'crowd' });
    await deployment.configure({
      config: { slice: { slices } },
      values: { admissionPolicy: { enabled: true } },
    });
    await until('the policy handles the last of them', async () => {
      const { metadata } = await api.create(pod(crowd.at(-1), 'web'), { dryRun: true });
      return metadata.labels?.[POLICY_MARK] === 'crowd';
    });
  });

  test('with Berth down, a pod is right or refused, and none that the policy handles is refused', async () => {
    await deployment.berth.kill();
    const engine = engineOver([...NAMESPACES, ...SLICES, ...replicaSets], CONFIG);
    let handled = 0;
    for (const [index, object] of pods.entries()) {
      const { code } = await engine.admit('slice', object);
      // Only Berth can see an owner's selector.
      if (code === 'selector-conflict') continue;
      const result = await admitted(object).catch((error) => error.message);
      const isHandled = policyInjects(decodeReview(review(object)).request, code);
      handled += Number(isHandled);
      if (typeof result === 'string' && !isHandled)
        expect(result).toMatch(/slice-pods.berth.dev|berth-slice-guard/);
      else expect({ object, result }).toEqual({ object, result: expected[index] });
    }
    expect(handled).toBeGreaterThan(100);
    expect((await admitted(pod('audited', 'web'))).metadata.labels).toEqual([]);
  });
});
