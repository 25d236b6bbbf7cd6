// `npm start`: serves the example cluster, sends the example workloads through the running server, and shows `berth status`.
import { readFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { parseAllDocuments } from 'yaml';
import { BerthProcess, MAIN, runBerth } from '../test/support/berth.js';
import { merged, review } from '../test/support/objects.js';
import { ROOT } from '../test/support/scratch.js';

const EXAMPLES = join(ROOT, 'manifests', 'examples');
const CERTS = join(ROOT, 'certs');

function example(file, kind) {
  const documents = parseAllDocuments(readFileSync(join(EXAMPLES, 'workloads', file), 'utf8'));
  return documents.map((document) => document.toJS()).find((object) => object.kind === kind);
}

function firstPodOf({ metadata, spec }) {
  const name = `${metadata.name}-0`;
  const volumes = spec.volumeClaimTemplates.map((template) => ({
    name: template.metadata.name,
    persistentVolumeClaim: { claimName: `${template.metadata.name}-${name}` },
  }));
  return merged(spec.template, {
    apiVersion: 'v1',
    kind: 'Pod',
    metadata: { ...metadata, name },
    spec: { volumes },
  });
}

/** The port if it is free, else 0, which has Berth pick one. */
function unlessBusy(port) {
  const server = createServer();
  return new Promise((resolve) =>
    server
      .on('error', () => resolve(0))
      .listen(port, '127.0.0.1', () => server.close(() => resolve(port))),
  );
}

async function show(berth, title, object, route) {
  const { patch } = await berth.review(review(object), route);
  console.log(`\n${title}. POST ${route} answers with this patch:\n`);
  console.log(`[\n${patch.map((operation) => `  ${JSON.stringify(operation)}`).join(',\n')}\n]`);
}

async function showStatus() {
  const args = ['status', '-n', 'shop', '--state', 'manifests/examples/cluster'];
  const { stdout, stderr } = await runBerth(args, { cwd: ROOT });
  if (stdout === '') throw new Error(stderr);
  console.log(`\nThe keys are only the first step onto a slice. Did each pod get there?\n`);
  console.log(`$ berth ${args.join(' ')}\n${stdout.trimEnd()}`);
}

function curlFor(berth, object) {
  const quoted = (text) => `'${text.replaceAll("'", `'\\''`)}'`;
  const url = `https://127.0.0.1:${berth.port}/mutate/slice`;
  return `curl --cacert ${quoted(join(CERTS, 'ca.crt'))} -H 'Content-Type: application/json' ${url} -d ${quoted(JSON.stringify(review(object)))}`;
}

const ports = [`--port=${await unlessBusy(8443)}`, `--metrics-port=${await unlessBusy(8080)}`];
const berth = new BerthProcess(process.execPath, [
  MAIN,
  'serve',
  `--state=${EXAMPLES}`,
  `--cert-dir=${CERTS}`,
  ...ports,
]);
for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(signal, () => berth.stop());

try {
  await berth.started();
  berth.ca = readFileSync(join(CERTS, 'ca.crt'), 'utf8');
  console.log(`Berth is serving manifests/examples on https://127.0.0.1:${berth.port}`);
  console.log(`Metrics: http://127.0.0.1:${berth.metricsPort}/metrics`);
  const web = example('web.yaml', 'Deployment');
  await show(berth, 'Deployment shop/web joins slice red', web, '/mutate/slice');
  const broker = firstPodOf(example('kafka.yaml', 'StatefulSet'));
  await show(
    berth,
    'Pod streaming/kafka-0 keeps to the zone of its disk',
    broker,
    '/mutate/volume-topology',
  );
  const placed = merged(broker, { spec: { nodeName: 'node-b' } });
  await show(
    berth,
    "On node-b, it gets that node's address and zone",
    placed,
    '/mutate/enrichment',
  );
  console.log(
    `\nSend the Deployment yourself (the patch in the answer is base64):\n\n${curlFor(berth, web)}`,
  );
  await showStatus();
  console.log('\nPress Ctrl-C to stop. The log follows.');
  berth.process.stdout.pipe(process.stdout);
} catch (error) {
  console.error(error.message);
  await berth.kill();
}
process.exitCode = (await berth.exited) === 0 ? 0 : 1;
