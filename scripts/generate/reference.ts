import { readdirSync, readFileSync } from 'node:fs';
import { parse } from 'yaml';
import { engineReasons } from '../../src/admission/reasons.js';
import { gateReasons } from '../../src/explain/gate/reasons.js';
import { FEATURES } from '../../src/features/registry.js';
import { webhookDefaults } from './hooks.js';
import { chartJsonSchema, configJsonSchema, keysOf } from './schemas.js';

const root = new URL('../../', import.meta.url);
export const code = (text) => `\`${text}\``;
const row = (cells) =>
  `| ${cells.map((cell) => String(cell ?? '').replaceAll('|', '\\|')).join(' | ')} |`;
export const table = (headings, rows) =>
  [headings, headings.map(() => '---'), ...rows].map(row).join('\n');
export const page = (title, ...blocks) =>
  `${[`# ${title}`, '<!-- Written by `npm run generate`. -->', ...blocks].join('\n\n')}\n`;
/** Keeps `<name>` from being read as HTML. */
export const prose = (text = '') =>
  text.replace(/`[^`]*`|</g, (match) => (match === '<' ? '&lt;' : match));

export function reasonsPage() {
  const groups = [
    { name: 'Any feature', reasons: engineReasons },
    ...FEATURES,
    { name: 'The gate in CI', reasons: gateReasons },
  ].filter(({ reasons }) => Object.keys(reasons).length > 0);
  return page(
    'Reason codes',
    `Every decision has one of these codes. A hook's code appears in the log line, in \`berth_admission_decisions_total\`, in the
audit annotation \`<entry>/<feature>-<result>\` and in \`berth explain\`. Where "Warns" says yes, kubectl always shows it too.
A controller's code appears in its Events and metrics, as the feature's page describes.`,
    ...groups.flatMap(({ name, reasons }) => [
      `## ${name}`,
      table(
        ['Code', 'Meaning', 'To change it', 'Warns'],
        Object.values(reasons).map((reason) => [
          code(reason.code),
          prose(reason.summary),
          prose(reason.remedy),
          reason.warn ? (reason.onlyInCommands ? 'in the commands' : 'yes') : '',
        ]),
      ),
    ]),
  );
}

/** The specs in every `metrics.ts` under `src/`. */
export async function declaredMetrics() {
  const files = readdirSync(new URL('src', root), { recursive: true }).filter((path) =>
    /(^|[/\\])metrics\.ts$/.test(path),
  );
  const specs = new Map();
  for (const file of files.sort()) {
    const exported = await import(new URL(`src/${file}`, root).href);
    for (const spec of Object.values(exported).flatMap((tableOfSpecs) =>
      Object.values(tableOfSpecs),
    )) {
      if (spec?.name?.startsWith('berth_')) specs.set(spec.name, spec);
    }
  }
  return [...specs.values()].sort((left, right) => (left.name < right.name ? -1 : 1));
}

export async function metricsPage() {
  return page(
    'Metrics',
    `\`GET /metrics\` on the metrics port serves these, and prom-client's standard ones as \`berth_process_*\` and
\`berth_nodejs_*\`. A controller's metrics come from the leader alone.`,
    table(
      ['Metric', 'Labels', 'Meaning'],
      (await declaredMetrics()).map((spec) => [
        code(spec.name),
        (spec.labelNames ?? []).map(code).join(', '),
        prose(spec.help),
      ]),
    ),
  );
}

function keyRow({ path, schema }, defaultValue) {
  const choices = schema.enum
    ? ` One of ${[...new Set(schema.enum.map(String))].filter(Boolean).map(code).join(', ')}.`
    : '';
  const shown = defaultValue === undefined ? '' : JSON.stringify(defaultValue);
  const short = shown.length > 70 ? 'see below' : shown && code(shown.replaceAll('","', '", "'));
  return [code(path.join('.')), short, prose(schema.description) + choices];
}

function longDefaults(keys, defaultOf) {
  return keys
    .filter((key) => JSON.stringify(defaultOf(key) ?? '').length > 70)
    .map(
      (key) =>
        `The default of ${code(key.path.join('.'))}:\n\n\`\`\`json\n${JSON.stringify(defaultOf(key), null, 2)}\n\`\`\``,
    );
}

function keyTable(keys, defaultOf) {
  return [
    table(
      ['Key', 'Default', 'Meaning'],
      keys.map((key) => keyRow(key, defaultOf(key))),
    ),
    ...longDefaults(keys, defaultOf),
  ];
}

export function configurationPage() {
  const keys = keysOf(configJsonSchema());
  const featureKeys = FEATURES.map((feature) => feature.configKey);
  const section = (title, belongs) => [
    `## ${title}`,
    ...keyTable(
      keys.filter(({ path }) => belongs(path[0])),
      ({ schema }) => schema.default,
    ),
  ];
  return page(
    'Configuration',
    `One YAML file, given with \`--config\`. The chart's \`config\` value is the same tree. Every key is optional, and an
unknown key is an error. The file is read once, at the start.`,
    ...section('General', (key) => !featureKeys.includes(key)),
    ...featureKeys.flatMap((featureKey) => section(featureKey, (key) => key === featureKey)),
  );
}

export function chartValuesPage() {
  const defaults = parse(readFileSync(new URL('helm/berth/values.yaml', root), 'utf8'));
  const keys = keysOf(chartJsonSchema());
  const entryKeys = keys.filter(({ path }) => path[0] === 'webhooks' && path[1] === 'slicePods');
  return page(
    'Chart values',
    `The value \`config\` is Berth's [configuration file](configuration.md). The chart itself sets \`certs.source\`, the names
of the Secret, Service, Lease and webhook configuration in it, and adds its own namespace to \`excludeNamespaces\`.`,
    ...keyTable(
      keys.filter(({ path }) => path[0] !== 'webhooks'),
      ({ path }) => path.reduce((value, key) => value?.[key], defaults),
    ),
    '## Webhook entries',
    table(
      ['Entry', 'Failure policy', 'Timeout'],
      Object.entries(webhookDefaults).map(([name, entry]) => [
        code(`webhooks.${name}`),
        entry.failurePolicy,
        `${entry.timeoutSeconds} s`,
      ]),
    ),
    'Each entry takes these keys.',
    table(
      ['Key', 'Meaning'],
      entryKeys.map(({ path, schema }) => keyRow({ path: path.slice(2), schema }).toSpliced(1, 1)),
    ),
  );
}
