import { Engine, type Admission } from '../../../../src/admission/engine.js';
import type { AdmissionRequest } from '../../../../src/admission/request.js';
import { Snapshot } from '../../../../src/cluster/snapshot.js';
import type { Reader } from '../../../../src/cluster/source.js';
import { enrichmentHook } from '../../../../src/features/enrichment/hook.js';
import { labelledPodSources } from '../../../../src/features/enrichment/pods.js';
import { settingsSchema } from '../../../../src/features/enrichment/settings.js';
import { valueAt, type JsonObject } from '../../../../src/kube/json.js';
import { LaggingReader } from '../../../support/lagging-reader.js';
import { REGION, ZONE } from '../../../support/storage.js';

const ENABLE = 'enrichment.zncdata.dev/enable';
const ADDRESS = 'enrichment.zncdata.dev/node-address';
const ENRICHED = { [ADDRESS]: 'n1.example', [ZONE]: 'a', [REGION]: 'west' };

const object = (kind: string, metadata: JsonObject, rest: JsonObject = {}): JsonObject => ({
  apiVersion: 'v1',
  kind,
  metadata,
  ...rest,
});
const optedIn = object('Namespace', {
  name: 'default',
  labels: { 'berth.dev/enrichment': 'enabled' },
});
const node = (...addresses: [string, string][]): JsonObject =>
  object(
    'Node',
    { name: 'n1', labels: { [ZONE]: 'a', [REGION]: 'west', rack: 'r1' } },
    { status: { addresses: addresses.map(([type, address]) => ({ type, address })) } },
  );
const n1 = node(['InternalIP', '10.0.0.1'], ['Hostname', 'n1.example']);
const pod = (metadata: JsonObject = {}, rest: JsonObject = {}): JsonObject =>
  object('Pod', { name: 'web', labels: { [ENABLE]: 'true' }, ...metadata }, rest);
const onNode = (metadata: JsonObject = {}): JsonObject =>
  pod(metadata, { spec: { nodeName: 'n1' } });
const binding = (uid?: string): JsonObject =>
  object('Binding', { name: 'web', uid }, { target: { kind: 'Node', name: 'n1' } });

function engineWith(config: JsonObject = {}): Engine {
  const settings = settingsSchema.parse(config);
  return new Engine([enrichmentHook(settings, labelledPodSources(settings.nodeLabels))], []);
}

function creating(created: JsonObject): AdmissionRequest {
  const kind = created.kind as 'Pod' | 'Binding';
  return {
    purpose: 'admission',
    kind,
    target: kind,
    operation: 'CREATE',
    namespace: 'default',
    object: created,
  };
}

function summarize({ verdicts, object: admitted }: Admission): object {
  return {
    code: verdicts[0]?.reason.code,
    warnings: verdicts[0]?.warnings,
    annotations: valueAt(admitted, 'metadata', 'annotations'),
  };
}

async function admit(
  created: JsonObject,
  state: JsonObject[] | Reader = [n1],
  config: JsonObject = {},
): Promise<object> {
  const reader = Array.isArray(state) ? new Snapshot([optedIn, ...state]) : state;
  return summarize(await engineWith(config).admit(creating(created), reader));
}

const skipped = (code: string): object => ({ code, warnings: [], annotations: undefined });
const enriched = (annotations: JsonObject = ENRICHED): object => ({
  code: 'enriched',
  warnings: [],
  annotations,
});
const withAddress = (address: string): object => ({ annotations: { [ADDRESS]: address } });

describe('the address', () => {
  const order = ['Hostname', 'ExternalDNS', 'InternalDNS', 'ExternalIP', 'InternalIP'];

  test.each(order)('is the %s when the node has no earlier type', async (type) => {
    const types = order.slice(order.indexOf(type)).reverse();
    const state = [node(...types.map((name): [string, string] => [name, `the-${name}`]))];
    expect(await admit(onNode(), state)).toMatchObject(withAddress(`the-${type}`));
  });

  test('is the first non-empty entry of its type', async () => {
    const dualStack = node(
      ['Hostname', ''],
      ['InternalIP', ''],
      ['InternalIP', '10.0.0.1'],
      ['InternalIP', 'fd00::1'],
    );
    expect(await admit(onNode(), [dualStack])).toMatchObject(withAddress('10.0.0.1'));
  });

  test("follows the configured order, and before that the pod's own", async () => {
    const config = { addressTypes: ['InternalIP'] };
    expect(await admit(onNode(), [n1], config)).toMatchObject(withAddress('10.0.0.1'));
    const annotations = { 'berth.dev/address-types': 'ExternalIP, Hostname' };
    expect(await admit(onNode({ annotations }), [n1], config)).toMatchObject(
      withAddress('n1.example'),
    );
  });

  test.each(['InternalIp', '', 'InternalIP,'])(
    'falls back with a warning when the pod asks for %p',
    async (types) => {
      const annotations = { 'berth.dev/address-types': types };
      const warnings = [expect.stringContaining(`"${types}" is ignored; list any of Hostname`)];
      expect(await admit(onNode({ annotations }))).toMatchObject({
        ...withAddress('n1.example'),
        warnings,
      });
      expect(await admit(pod({ annotations }))).toMatchObject({ warnings });
    },
  );

  test('goes under each domain whose label the pod has', async () => {
    const kubedoop = { 'enrichment.kubedoop.dev/enable': 'true' };
    const annotation = { 'enrichment.kubedoop.dev/node-address': 'n1.example' };
    expect(await admit(onNode({ labels: kubedoop }), [n1], { nodeLabels: [] })).toEqual(
      enriched(annotation),
    );
    expect(await admit(onNode({ labels: { ...kubedoop, [ENABLE]: 'true' } }))).toEqual(
      enriched({ ...ENRICHED, ...annotation }),
    );
  });

  test('is left out with a warning if the node has none, and the labels are still copied', async () => {
    expect(await admit(onNode(), [node()])).toEqual({
      code: 'node-has-no-address',
      warnings: [expect.stringContaining('Node n1 has no address of type Hostname')],
      annotations: { [ZONE]: 'a', [REGION]: 'west' },
    });
  });
});

describe('a pod on CREATE', () => {
  test('has inherited values replaced, and nothing changed on a second pass', async () => {
    expect(await admit(onNode({ annotations: { [ADDRESS]: 'old', note: 'kept' } }))).toEqual(
      enriched({ ...ENRICHED, note: 'kept' }),
    );
    expect(await admit(onNode({ annotations: ENRICHED }))).toMatchObject({
      code: 'already-enriched',
    });
  });

  test('keeps an address under the other domain only if it is right', async () => {
    const other = 'enrichment.kubedoop.dev/node-address';
    expect(await admit(onNode({ annotations: { [other]: 'old' } }))).toEqual(enriched());
    expect(await admit(onNode({ annotations: { [other]: 'n1.example' } }))).toEqual(
      enriched({ ...ENRICHED, [other]: 'n1.example' }),
    );
  });

  test('loses inherited values if its node does not exist', async () => {
    expect(await admit(onNode({ annotations: { ...ENRICHED, note: 'kept' } }), [])).toEqual({
      code: 'node-not-found',
      warnings: [expect.stringContaining('Node n1 was not found')],
      annotations: { note: 'kept' },
    });
  });

  test('gets the configured node labels that the node has', async () => {
    expect(await admit(onNode(), [n1], { nodeLabels: ['rack', 'row', 'constructor'] })).toEqual(
      enriched({ [ADDRESS]: 'n1.example', rack: 'r1' }),
    );
  });

  test('is left alone without the exact label, without a node, or in audit mode', async () => {
    expect(await admit(onNode({ labels: { [ENABLE]: 'True' } }))).toEqual(
      skipped('pod-not-labelled'),
    );
    expect(await admit(pod())).toEqual(skipped('enriched-on-binding'));
    expect(await admit(onNode(), [n1], { mode: 'audit' })).toEqual({
      ...skipped('enriched'),
      warnings: [expect.stringContaining('Not applied in audit mode')],
    });
  });

  test('is admitted with a warning if its node does not exist', async () => {
    expect(await admit(onNode(), [])).toMatchObject({
      annotations: undefined,
      warnings: [expect.stringContaining('Node n1 was not found')],
    });
  });
});

describe('a Binding', () => {
  const stored = pod({ uid: 'u1' });

  test("gets its pod's annotations from a snapshot, with or without uids", async () => {
    expect(await admit(binding('u1'), [n1, stored])).toEqual(enriched());
    expect(await admit(binding(), [n1, pod()])).toEqual(enriched());
  });

  test('costs no lookup when its pod is cached', async () => {
    const reader = new LaggingReader([optedIn, n1, stored], []);
    expect(await admit(binding('u1'), reader)).toEqual(enriched());
    expect([...reader.lookups]).toEqual([]);
  });

  test('finds a pod and an address that the caches have not seen', async () => {
    const reader = new LaggingReader([optedIn, node()], [n1, stored]);
    expect(await admit(binding('u1'), reader)).toEqual(enriched());
  });

  test.each(['u2', undefined])('with uid %p is not judged by a cached namesake', async (uid) => {
    const reader = new LaggingReader([optedIn, n1, stored], [pod({ uid: 'u2', labels: {} })]);
    expect(await admit(binding(uid), reader)).toEqual(skipped('pod-not-labelled'));
  });

  test('is left alone if its pod has been replaced or is excluded', async () => {
    expect(await admit(binding('u0'), [n1, stored])).toEqual(skipped('pod-replaced'));
    const excluded = pod({ labels: { [ENABLE]: 'true', 'berth.dev/exclude': 'true' } });
    expect(await admit(binding(), [n1, excluded])).toEqual(skipped('excluded-by-label'));
  });
});

describe('drift', () => {
  async function drift(stored: JsonObject, state = [optedIn, n1], config = {}): Promise<string[]> {
    const found = await engineWith(config).drift(creating(stored), new Snapshot(state));
    return found.map(({ reason }) => reason.code);
  }

  test('is a scheduled pod whose annotation is missing or stale', async () => {
    expect(await drift(onNode())).toEqual(['enrichment-missing']);
    expect(await drift(onNode({ annotations: { ...ENRICHED, [ADDRESS]: 'old' } }))).toEqual([
      'enrichment-stale',
    ]);
  });

  test('is a value that the node does not have, unless it has been emptied', async () => {
    const state = [optedIn, node()];
    expect(await drift(onNode({ annotations: ENRICHED }), state)).toEqual(['enrichment-stale']);
    expect(await drift(onNode({ annotations: { ...ENRICHED, [ADDRESS]: '' } }), state)).toEqual([]);
  });

  test('is not a pod that is enriched, unscheduled, unlabelled or finished', async () => {
    const finished = { ...onNode(), status: { phase: 'Succeeded' } };
    for (const stored of [
      onNode({ annotations: ENRICHED }),
      pod(),
      onNode({ labels: {} }),
      finished,
    ])
      expect(await drift(stored)).toEqual([]);
  });

  test('reaches other namespaces under allNamespaces, where admission still changes nothing', async () => {
    const state = [object('Namespace', { name: 'default' }), n1];
    const config = { allNamespaces: true };
    expect(await drift(onNode(), state)).toEqual([]);
    expect(await drift(onNode(), state, config)).toEqual(['enrichment-missing']);
    expect(await admit(onNode(), new Snapshot(state), config)).toEqual(
      skipped('left-to-controller'),
    );
    expect(await admit(onNode(), [n1], config)).toEqual(enriched());
  });
});
