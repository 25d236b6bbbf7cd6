import { engineReasons } from '../admission/reasons.js';
import type { TraceEntry } from '../admission/trace.js';
import { formatJson } from '../files/dialect.js';
import type { FeatureReport, ObjectReport, StoredReport } from '../inspect/explanation.js';
import type { StringMap } from '../kube/json.js';
import { fixText } from './drift-text.js';
import type { Paint } from './terminal.js';

export interface ExplainResult {
  /** Only on a live cluster. */
  readonly webhook: readonly TraceEntry[] | undefined;
  readonly objects: readonly ObjectReport[];
}

const MAX_VALUE_LENGTH = 160;

export function explanationText({ webhook, objects }: ExplainResult, paint: Paint): string[] {
  const sections = objects.map((object) => objectText(object, titleOf(object), paint));
  if (webhook) sections.unshift(section(paint('bold', 'Webhook'), webhookText(webhook, paint)));
  return sections.flatMap((text, index) => (index > 0 ? ['', ...text] : text));
}

function webhookText(steps: readonly TraceEntry[], paint: Paint): string[] {
  const text = steps.map((step) => stepText(step, paint));
  if (!steps.some(isFailed)) return text;
  return [
    ...text,
    paint('red', 'The API server cannot call Berth, so what follows will not happen until it can.'),
  ];
}

function titleOf({ kind, name, namespace }: ObjectReport): string {
  return `${kind} ${namespace ? `${namespace}/` : ''}${name}`;
}

function objectText(report: ObjectReport, title: string, paint: Paint): string[] {
  const { stored, binding, pods, morePods } = report;
  const own = featuresText(report, paint);
  const later = [
    ...(binding
      ? section(
          `On being bound to ${binding.node}`,
          featuresText({ kind: 'Binding', ...binding }, paint),
        )
      : []),
    ...pods.flatMap((pod) => objectText(pod, `Would create Pod ${pod.name}`, paint)),
    ...(morePods ? ['Its other pods are not shown.'] : []),
  ];
  const body = stored
    ? [
        ...section('As stored', storedText(stored, report.kind, paint)),
        ...section('If it were created now', own),
      ]
    : own;
  return section(paint('bold', title), [...body, ...later]);
}

function storedText(stored: StoredReport, kind: string, paint: Paint): string[] {
  const { created, phase, node, labels, annotations, nodeAffinity, drift } = stored;
  const whose = kind === 'Pod' ? '' : 'template ';
  const facts = Object.entries({ created, phase, node }).filter(([, value]) => value !== undefined);
  const entries = (title: string, map: StringMap): string[] => {
    const items = Object.entries(map).map(([key, value]) => `${key}=${shortened(value)}`);
    return items.length > 0 ? section(`${whose}${title}:`, items) : [`${whose}${title}: none`];
  };
  const findings = drift.flatMap((group) => [
    ...group.findings.map(
      (finding) =>
        `${finding.kind} ${finding.name}: ${finding.feature} (${finding.reason}): ${finding.message}`,
    ),
    ...fixText(group, paint),
  ]);
  return [
    ...facts.map(([name, value]) => `${name}: ${value}`),
    ...entries('labels', labels),
    ...entries('annotations', annotations),
    ...(nodeAffinity ? [`${whose}node affinity: ${formatJson(nodeAffinity)}`] : []),
    ...(findings.length > 0 ? section(paint('yellow', 'needs attention:'), findings) : []),
  ];
}

function featuresText(
  { kind, features }: Pick<ObjectReport, 'kind' | 'features'>,
  paint: Paint,
): string[] {
  const relevant = features.filter(
    ({ reason }) => reason !== engineReasons['unsupported-kind'].code,
  );
  if (relevant.length === 0) return [`No enabled feature changes this ${kind}.`];
  return relevant.flatMap((feature) => featureText(feature, paint));
}

function featureText(report: FeatureReport, paint: Paint): string[] {
  const { feature, routing, checks, decidedBy, result, reason, message, remedy, patch } = report;
  const isUnreached = result !== 'skipped' && routing.some(isFailed);
  return section(`${paint('bold', feature)}: ${resultText(report, paint)} (${reason})`, [
    ...routing.map((step) => stepText(step, paint)),
    ...checks.map(
      (step, index) =>
        stepText(step, paint) + (index === decidedBy ? paint('bold', '  <- decided') : ''),
    ),
    `=> ${message}`,
    ...patch.map((step) =>
      paint(
        'dim',
        `   ${step.op} ${step.path}${'value' in step ? ` ${formatJson(step.value)}` : ''}`,
      ),
    ),
    ...report.warnings
      .filter((text) => !text.includes(`(${reason})`))
      .map((text) => paint('yellow', `Warning: ${text}`)),
    ...(isUnreached
      ? [paint('red', 'The API server would not send it to Berth, so this would not happen.')]
      : []),
    ...(remedy ? [`${paint('cyan', 'To change this:')} ${remedy}`] : []),
  ]);
}

function resultText({ mode, result }: FeatureReport, paint: Paint): string {
  if (mode === 'explain') return 'decided by its controller, not at admission';
  if (result === 'audited') return paint('yellow', 'would change it, but is in audit mode');
  return result === 'patched' ? paint('green', 'changes it') : 'leaves it alone';
}

function stepText({ text, holds }: TraceEntry, paint: Paint): string {
  if (holds === undefined) return `    ${text}`;
  return `${holds ? paint('green', 'yes') : paint('red', 'no ')} ${text}`;
}

function isFailed({ holds }: TraceEntry): boolean {
  return holds === false;
}

function section(title: string, body: readonly string[]): string[] {
  return [title, ...body.map((line) => `  ${line}`)];
}

/** An annotation may hold anything, terminal escapes included. */
function shortened(value: string): string {
  const line = value.replace(/\p{Cc}+/gu, ' ');
  return line.length > MAX_VALUE_LENGTH ? `${line.slice(0, MAX_VALUE_LENGTH)}...` : line;
}
