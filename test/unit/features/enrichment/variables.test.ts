import fc from 'fast-check';
import { readPod } from '../../../../src/features/enrichment/pods.js';
import { recordChange, staleReaders } from '../../../../src/features/enrichment/variables.js';

const ADDRESS = 'enrichment.zncdata.dev/node-address';
const RECORD = 'berth.dev/enrichment-changes';

const time = (seconds: number): string => new Date(seconds * 1000).toISOString();
const running = (seconds: number): object => ({ running: { startedAt: time(seconds) } });
const finished = (seconds: number): object => ({
  terminated: { exitCode: 0, startedAt: time(seconds - 1), finishedAt: time(seconds) },
});
const reader = (name: string): object => ({
  name,
  env: [
    { name: 'A', valueFrom: { fieldRef: { fieldPath: `metadata.annotations['${ADDRESS}']` } } },
  ],
});

/** A stored pod, changed as the controller and the kubelet would change it. */
class StoredPod {
  metadata = { uid: 'u1', annotations: {} as Record<string, string> };
  status: object = {};

  constructor(readonly spec: object = { containers: [reader('broker')] }) {}

  setAddress(address: string, seconds: number): this {
    const wanted = { [ADDRESS]: address };
    const record = recordChange(readPod({ ...this }, []), wanted, seconds * 1000);
    Object.assign(this.metadata.annotations, wanted, record && { [RECORD]: record });
    return this;
  }

  report(state: object, restartCount = 0, rest: object = {}): this {
    this.status = { containerStatuses: [{ name: 'broker', state, restartCount }], ...rest };
    return this;
  }

  stale(): string[] {
    const pod = readPod({ ...this }, []);
    return staleReaders(pod, pod.annotations).map(({ container }) => container);
  }
}

test('a container is stale exactly while its variable differs, however wrong the clocks are', () => {
  const step = fc.constantFrom('restart', '', 'a', 'b');
  const skew = fc.integer({ min: -500, max: 500 });
  fc.assert(
    fc.property(fc.array(step, { maxLength: 12 }), skew, (steps, nodeAhead) => {
      const pod = new StoredPod().report(running(1000 + nodeAhead));
      let [variable, address, restarts] = ['', '', 0];
      for (const [index, next] of steps.entries()) {
        if (next === 'restart') {
          pod.report(running(1000 + index + nodeAhead), ++restarts);
          variable = address;
        } else {
          pod.setAddress((address = next), 1000 + index);
        }
        expect(pod.stale()).toEqual(variable === address ? [] : ['broker']);
      }
    }),
    { seed: 1 },
  );
});

describe('a container that had not been reported when its address came', () => {
  const mended = (spec?: object): StoredPod => new StoredPod(spec).setAddress('a', 100);

  test('is stale if it started earlier, or the kubelet already had the pod', () => {
    expect(mended().report(running(99)).stale()).toEqual(['broker']);
    const pulling = mended().report(running(160), 0, { startTime: time(99) });
    expect(pulling.stale()).toEqual(['broker']);
  });

  test('is right if the kubelet took the pod later, or it has restarted', () => {
    const later = mended().report(running(102), 0, { startTime: time(101) });
    const restarted = mended().report(running(160), 1, { startTime: time(99) });
    expect([later.stale(), restarted.stale()]).toEqual([[], []]);
  });

  test('is not stale while it waits to start', () => {
    expect(mended().report({ waiting: {} }).stale()).toEqual([]);
  });

  test('is judged apart from an init container, which stays stale after it finishes', () => {
    const pod = mended({ initContainers: [reader('setup')], containers: [reader('broker')] });
    const initContainerStatuses = [{ name: 'setup', state: finished(120) }];
    pod.report(running(121), 0, { startTime: time(99), initContainerStatuses });
    expect(pod.stale()).toEqual(['setup']);
  });
});

test("a record that is another pod's, or cannot be read, says nothing", () => {
  const pod = new StoredPod().report(running(99)).setAddress('a', 100);
  expect(pod.stale()).toEqual(['broker']);
  pod.metadata.uid = 'copy';
  expect(pod.stale()).toEqual([]);
  for (const text of ['', '{', 'null', '{"uid":"copy","containers":[{}]}']) {
    pod.metadata.annotations[RECORD] = text;
    expect(pod.stale()).toEqual([]);
  }
});

test('a pod with no variable gets no record', () => {
  const pod = new StoredPod({ containers: [{ name: 'broker' }] }).setAddress('a', 100);
  expect(pod.metadata.annotations).toEqual({ [ADDRESS]: 'a' });
});
