/** What `explain --verbose` prints: every check of every feature, and the patches. */
import { formatJson } from '../../files/dialect.js';
import type {
  ExplainResult,
  FeatureReport,
  ObjectReport,
  StoredReport,
} from '../../explain/report.js';
import type { StringMap } from '../../kube/json.js';
import { chainText, membersText } from './chain-text.js';
import { hasControllers, historyText, WOULD_HAPPEN } from './history-text.js';
import {
  adviceText,
  driftLines,
  headline,
  isRelevant,
  recordLines,
  section,
  stepText,
  titleOf,
  UNKNOWN_KIND,
  webhookText,
} from './parts.js';
import type { Paint } from '../terminal.js';

const MAX_VALUE_LENGTH = 160;

export function verboseText({ webhook, objects }: ExplainResult, paint: Paint): string[] {
  const sections = objects.map((object) => objectText(object, titleOf(object), paint));
  if (webhook) sections.unshift(section(paint('bold', 'Webhook'), webhookText(webhook, paint)));
  return sections.flatMap((text, index) => (index > 0 ? ['', ...text] : text));
}

function objectText(report: ObjectReport, title: string, paint: Paint): string[] {
  const { stored, binding, pods, morePods, chains = [], members } = report;
  if (members) return section(paint('bold', title), membersText(members, paint));
  const links = chains.flatMap((chain) => chainText(chain, paint));
  const own = report.features.length === 0 && links.length > 0 ? [] : featuresText(report, paint);
  const later = [
    ...(binding
      ? section(
          `On being bound to ${binding.node}`,
          featuresText({ kind: 'Binding', ...binding }, paint),
        )
      : []),
    ...pods.flatMap((pod) => objectText(pod, `Would create Pod ${pod.name}`, paint)),
    ...(morePods ? ['Its other pods are not shown.'] : []),
    ...(report.mayCreatePods ? [UNKNOWN_KIND] : []),
  ];
  const would = hasControllers(report) ? section(WOULD_HAPPEN, own) : own;
  const body = stored
    ? [
        ...section('As stored', storedText(stored, report.kind, paint)),
        ...section('If it were created now', own),
      ]
    : would;
  return section(paint('bold', title), [
    ...links,
    ...historyText(report, true, paint),
    ...body,
    ...later,
  ]);
}

function storedText(stored: StoredReport, kind: string, paint: Paint): string[] {
  const { created, phase, node, labels, annotations, nodeAffinity } = stored;
  const whose = kind === 'Pod' ? '' : 'template ';
  const facts = Object.entries({ created, phase, node }).filter(([, value]) => value !== undefined);
  const entries = (title: string, map: StringMap): string[] => {
    const items = Object.entries(map).map(([key, value]) => `${key}=${shortened(value)}`);
    return items.length > 0 ? section(`${whose}${title}:`, items) : [`${whose}${title}: none`];
  };
  return [
    ...facts.map(([name, value]) => `${name}: ${value}`),
    ...entries('labels', labels),
    ...entries('annotations', annotations),
    ...(nodeAffinity ? [`${whose}node affinity: ${formatJson(nodeAffinity)}`] : []),
    ...driftLines(stored, paint),
  ];
}

function featuresText(
  { kind, features }: Pick<ObjectReport, 'kind' | 'features'>,
  paint: Paint,
): string[] {
  const relevant = features.filter(isRelevant);
  if (relevant.length === 0) return [`No enabled feature changes this ${kind}.`];
  return relevant.flatMap((feature) => featureText(feature, paint));
}

function featureText(report: FeatureReport, paint: Paint): string[] {
  const { routing, checks, decidedBy, message, patch } = report;
  return section(headline(report, paint), [
    ...routing.map((step) => stepText(step, paint)),
    ...checks.map(
      (step, index) =>
        stepText(step, paint) + (index === decidedBy ? paint('bold', '  <- decided') : ''),
    ),
    `=> ${message}`,
    ...recordLines(report),
    ...patch.map((step) =>
      paint(
        'dim',
        `   ${step.op} ${step.path}${'value' in step ? ` ${formatJson(step.value)}` : ''}`,
      ),
    ),
    ...adviceText(report, paint),
  ]);
}

function shortened(value: string): string {
  return value.length > MAX_VALUE_LENGTH ? `${value.slice(0, MAX_VALUE_LENGTH)}...` : value;
}
