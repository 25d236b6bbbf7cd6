import { ref } from '../support/kube-api.js';
import { merged, pod } from '../support/objects.js';
import { until } from '../support/wait.js';
import { clusterOf, pendingPod } from './cluster.js';
import { bodiesFile, load } from './load.js';
import { claim, ENRICH, ingress, largeNode, podParts, reviews, volumeFor } from './objects.js';
import { atMost } from './result.js';
import { discardLog } from './servers.js';

const NODES = 100;
/** Samples are half a minute apart: two minutes of warm-up, then ten. */
const WARM_UP = 4;
const SAMPLES = 20;
const SECONDS = 30;
/** On a signal Berth collects garbage, and prints the size of the heap that it retains, and of the code in it. */
const COLLECT = `
  import { getHeapCodeStatistics } from 'node:v8';
  process.on('SIGUSR2', () => {
    gc();
    const code = getHeapCodeStatistics();
    console.error('%d %d', process.memoryUsage().heapUsed, code.code_and_metadata_size + code.bytecode_and_metadata_size);
  });`;
const COLLECT_ON_SIGNAL = `--expose-gc --import=data:text/javascript,${encodeURIComponent(COLLECT)}`;

/** One of everything comes and goes, under names that are never used again. */
async function churn(api, index) {
  const namespace = `team-${index % (2 * NODES)}`;
  const node = await api.create(largeNode(index));
  const data = await api.create(claim(namespace, index));
  const objects = [
    await api.create(volumeFor(data, index)),
    await api.create(
      pod(
        namespace,
        `churn-${index}`,
        merged(podParts({ labels: ENRICH }), { spec: { nodeName: node.metadata.name } }),
      ),
    ),
    await api.createWithStatus(
      merged(pendingPod(namespace, index), { spec: podParts({ claim: data.metadata.name }).spec }),
    ),
    await api.createWithStatus(ingress(namespace, index)),
  ];
  await api.patch(ref('v1', 'Namespace', namespace), {
    metadata: { labels: { churn: String(index) } },
  });
  return async () => {
    for (const object of [...objects, data, node]) {
      await api.remove(object);
      // No controller-manager is running to take the protection finalizers off.
      if (object.metadata.finalizers) await api.patch(object, { metadata: { finalizers: null } });
    }
  };
}

async function sample(berth) {
  berth.stderr = '';
  berth.signal('SIGUSR2');
  const [, heap, code] = await until('garbage is collected', () =>
    /^(\d+) (\d+)$/m.exec(berth.stderr),
  );
  const { text } = await berth.probe('/metrics');
  const value = (series) =>
    Number(
      text
        .split('\n')
        .find((line) => line.startsWith(`${series} `))
        .split(' ')[1],
    );
  const names = text.match(/^berth_(?!nodejs_active).*(?= )/gm);
  return {
    heap: heap / 1e6,
    code: code / 1e6,
    descriptors: value('berth_process_open_fds'),
    timers: value('berth_nodejs_active_resources{type="Timeout"}'),
    series: names.length,
    names,
  };
}

export async function run() {
  const { plane, deployment } = await clusterOf(NODES);
  try {
    const berth = await deployment.start({ env: { NODE_OPTIONS: COLLECT_ON_SIGNAL } });
    discardLog(berth);
    const bodies = bodiesFile(plane.scratch, 'reviews', reviews('team-0'));
    const request = {
      url: `https://127.0.0.1:${berth.port}/mutate`,
      bodies,
      expected: '"slice-patched":"injected"',
      seconds: SECONDS,
      connections: 2,
    };
    const samples = [];
    const alive = [];
    let answered = 0;
    let churned = 0;
    while (samples.length < WARM_UP + SAMPLES) {
      let loading = true;
      const churning = async () => {
        while (loading)
          if (alive.push(await churn(plane.api, 10 * NODES + churned++)) > 20)
            await alive.shift()();
      };
      const [{ requests }] = await Promise.all([
        load(request).finally(() => (loading = false)),
        churning(),
      ]);
      answered += requests;
      samples.push(await sample(berth));
    }

    const [first, last] = [samples.slice(WARM_UP, -SAMPLES / 2), samples.slice(-SAMPLES / 2)];
    // Timers and sockets come and go with the work in hand, so it is their ceiling that must not rise.
    const level = (part, key) => Math.max(...part.map((each) => each[key]));
    const growth = (name, key, most) =>
      atMost(
        `${name} (${Math.round(level(first, key))} to ${Math.round(level(last, key))})`,
        level(last, key) / level(first, key),
        most,
      );
    const added = last.at(-1).names.filter((name) => !first.at(-1).names.includes(name));
    return {
      title: 'Soak',
      figures: [
        { name: 'Reviews answered', value: String(answered) },
        { name: 'Objects created and deleted', value: String(6 * churned) },
        growth('Retained heap in MB', 'heap', 1.05),
        {
          name: 'Of that, code that V8 has compiled',
          value: `${level(first, 'code').toFixed(1)} to ${level(last, 'code').toFixed(1)} MB`,
        },
        growth('Sockets and files', 'descriptors', 1.1),
        growth('Timers', 'timers', 1.1),
        growth('Metric series', 'series', 1),
        ...added.map((name) => ({ name: 'A new series', value: `\`${name}\`` })),
      ],
    };
  } finally {
    await plane.stop();
  }
}
