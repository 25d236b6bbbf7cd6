/** The pieces of text that the summary and `--verbose` share. */
import { engineReasons } from '../../admission/reasons.js';
import type { TraceEntry } from '../../admission/trace.js';
import { isWarningFor } from '../../admission/verdict.js';
import { reasons as enrichmentReasons } from '../../features/enrichment/reasons.js';
import type { FeatureReport, ObjectReport, StoredReport } from '../../explain/report.js';
import { fixText } from '../drift-text.js';
import type { Paint } from '../terminal.js';

export const UNKNOWN_KIND =
  'It has no pod template, so it was not judged. Any pods that it creates will still be judged, each as it is created.';

export function titleOf({
  kind,
  name,
  namespace,
}: Pick<ObjectReport, 'kind' | 'name' | 'namespace'>): string {
  return `${kind} ${namespace ? `${namespace}/` : ''}${name}`;
}

export function section(title: string, body: readonly string[]): string[] {
  return [title, ...body.map((line) => `  ${line}`)];
}

export function isFailed({ holds }: TraceEntry): boolean {
  return holds === false;
}

export function isRelevant({ reason }: FeatureReport): boolean {
  return reason !== engineReasons['unsupported-kind'].code;
}

export function stepText({ text, holds }: TraceEntry, paint: Paint): string {
  if (holds === undefined) return `    ${text}`;
  return `${holds ? paint('green', 'yes') : paint('red', 'no ')} ${text}`;
}

export function webhookText(steps: readonly TraceEntry[], paint: Paint): string[] {
  const text = steps.map((step) => stepText(step, paint));
  if (!steps.some(isFailed)) return text;
  return [
    ...text,
    paint(
      'red',
      'The API server cannot call Berth, so what follows will not happen until it can. Run berth check.',
    ),
  ];
}

export function headline(report: FeatureReport, paint: Paint): string {
  return `${paint('bold', report.feature)}: ${resultText(report, paint)} (${report.reason})`;
}

function resultText({ mode, result, reason }: FeatureReport, paint: Paint): string {
  if (reason === engineReasons.unknown.code) return paint('yellow', 'unknown');
  if (mode === 'explain') return 'decided by its controller, not at admission';
  if (reason === enrichmentReasons['enriched-on-binding'].code && mode === 'enforce')
    return paint('green', 'changes it when it gets a node');
  if (result === 'audited') return paint('yellow', 'would change it, but is in audit mode');
  return result === 'patched' ? paint('green', 'changes it') : 'leaves it alone';
}

/** It is about the object as it is, so it does not belong under "If it were created now". */
export function isFromController({ mode }: FeatureReport): boolean {
  return mode === 'explain';
}

export function recordLines({ records = [], notes = [] }: FeatureReport): string[] {
  return [
    ...records.map(({ name, ttl, type, values }) => `${name} ${ttl} ${type} ${values.join(' ')}`),
    ...notes,
  ];
}

/** The warnings that the headline has not given, and what to do. */
export function adviceText(
  { feature, warnings, reason, result, routing, remedy }: FeatureReport,
  paint: Paint,
): string[] {
  const isUnreached = result !== 'skipped' && routing.some(isFailed);
  return [
    ...warnings
      .filter((text) => !isWarningFor(text, feature, reason))
      .map((text) => paint('yellow', `Warning: ${text}`)),
    ...(isUnreached
      ? [paint('red', 'The API server would not send it to Berth, so this would not happen.')]
      : []),
    ...(remedy ? [remedyText(remedy, paint)] : []),
  ];
}

export function remedyText(remedy: string, paint: Paint): string {
  return `${paint('cyan', 'To change this:')} ${remedy}`;
}

export function driftLines({ drift, driftUnknown }: StoredReport, paint: Paint): string[] {
  if (driftUnknown)
    return [
      paint('yellow', 'Whether it needs attention is unknown, because you may not read enough.'),
    ];
  const findings = drift.flatMap((group) => [
    ...group.findings.map(
      ({ kind, name, feature, reason, message }) =>
        `${kind} ${name}: ${feature} (${reason}): ${message}`,
    ),
    ...fixText(group, paint),
  ]);
  return findings.length > 0 ? section(paint('yellow', 'needs attention:'), findings) : [];
}
