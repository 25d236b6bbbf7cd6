import { join } from 'node:path';
import { parseAllDocuments } from 'yaml';
import { merged } from './objects.js';
import { succeed } from './processes.js';
import { ROOT } from './scratch.js';
import { tool } from './tools.js';

export const CHART = join(ROOT, 'helm', 'berth');
export const IMAGE = { image: { repository: 'registry.example/berth' } };

export async function renderChartText(values = {}, release = 'berth', chart = CHART) {
  const args = [
    'template',
    release,
    chart,
    '--namespace=berth',
    '--kube-version=1.34.3',
    '--api-versions=networking.kubeslice.io/v1beta1/Slice',
    '--skip-tests',
    '--values=-',
  ];
  return (await succeed(tool('helm'), args, { input: JSON.stringify(merged(IMAGE, values)) }))
    .stdout;
}

/** The chart's objects, for namespace `berth`. */
export async function renderChart(values, release, chart) {
  return parseAllDocuments(await renderChartText(values, release, chart), { version: '1.1' })
    .map((document) => document.toJS())
    .filter(Boolean);
}
