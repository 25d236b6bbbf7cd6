/** What `explain` prints by default: the answer, the check that decided it, and the remedy. */
import { engineReasons } from '../../admission/reasons.js';
import { sliceRule } from '../../features/slice/rule.js';
import type { ChainReport } from '../../explain/chain.js';
import type {
  ExplainResult,
  FeatureReport,
  ObjectReport,
  StoredReport,
} from '../../explain/report.js';
import { summarise } from '../../runtime/summarise.js';
import { chainText, isNewPods, membersText, worthShowing } from './chain-text.js';
import { hasControllers, historyText, WOULD_HAPPEN } from './history-text.js';
import {
  adviceText,
  driftLines,
  headline,
  isFailed,
  isFromController,
  isRelevant,
  recordLines,
  section,
  stepText,
  titleOf,
  UNKNOWN_KIND,
  webhookText,
} from './parts.js';
import type { Paint } from '../terminal.js';

/** With `everyFeature`, one that is not opted in is not folded away. */
export function summaryText(
  { webhook = [], objects }: ExplainResult,
  everyFeature: boolean,
  paint: Paint,
): string[] {
  const problems = webhook.filter((step) => isFailed(step) || step.unknown);
  const style = { everyFeature, paint };
  const bodies = objects.map((object) => ({ object, body: objectText(object, style) }));
  const untouched = bodies
    .filter(({ body }) => body.length === 0)
    .map(({ object }) => titleOf(object));
  return [
    ...(problems.length > 0 ? section(paint('bold', 'Webhook'), webhookText(problems, paint)) : []),
    ...bodies.flatMap(({ object, body }) =>
      body.length > 0 ? section(paint('bold', titleOf(object)), body) : [],
    ),
    ...(untouched.length > 0 ? [`No enabled feature changes ${summarise(untouched)}.`] : []),
  ];
}

interface Style {
  readonly everyFeature: boolean;
  readonly paint: Paint;
}

function objectText(report: ObjectReport, style: Style, parent?: ObjectReport): string[] {
  const { stored, binding, pods, morePods, mayCreatePods, members } = report;
  if (members) return membersText(members, style.paint);
  // A pod repeats what was said of its workload only if that changes the answer.
  const isRepeat = ({ feature, reason, result }: FeatureReport): boolean =>
    result === 'skipped' &&
    (parent?.features ?? []).some((above) => above.feature === feature && above.reason === reason);
  const own = featuresText(
    report.features.filter((each) => !isRepeat(each) && !isFromController(each)),
    style,
  );
  const bound = featuresText(binding?.features ?? [], style);
  const decided = featuresText(report.features.filter(isFromController), style);
  const isHypothetical = decided.length > 0 && hasControllers(report);
  return [
    ...chainsText(report, style.paint),
    ...historyText(report, false, style.paint),
    ...(stored && own.length > 0 ? section('If it were created now', own) : own),
    ...(isHypothetical ? section(WOULD_HAPPEN, decided) : decided),
    ...(bound.length > 0 ? section(`On being bound to ${binding?.node}`, bound) : []),
    ...foldedPods(pods, style, report),
    ...(morePods ? ['Its other pods are not shown.'] : []),
    ...(mayCreatePods ? [UNKNOWN_KIND] : []),
  ];
}

/** The chains, and then whatever else needs attention. */
function chainsText({ chains = [], stored, features }: ObjectReport, paint: Paint): string[] {
  // The slice feature's own line says the same, with the check that decided it.
  const isSaidBelow = (chain: ChainReport): boolean =>
    isNewPods(chain) &&
    features.some(
      ({ feature, reason }) => feature === sliceRule.feature && reason === chain.problem?.reason,
    );
  return [
    ...worthShowing(chains)
      .filter((chain) => !isSaidBelow(chain))
      .flatMap((chain) => chainText(chain, paint)),
    ...(stored ? driftLines(beyondChains(stored), paint) : []),
  ];
}

/** Without the findings that the chains have given, each with its remedy. */
function beyondChains(stored: StoredReport): StoredReport {
  const drift = stored.drift
    .map((group) => ({
      ...group,
      findings: group.findings.filter(
        ({ kind, feature }) => kind !== 'Pod' || feature !== sliceRule.feature,
      ),
    }))
    .filter(({ findings }) => findings.length > 0);
  return { ...stored, drift };
}

/** Pods whose answers differ only in their own name are shown once. */
function foldedPods(pods: readonly ObjectReport[], style: Style, parent: ObjectReport): string[] {
  const groups = new Map<string, { names: string[]; body: string[] }>();
  for (const pod of pods) {
    const body = objectText(pod, style, parent);
    const key = body.join('\n').replaceAll(pod.name, '');
    const group = groups.get(key) ?? { names: [], body };
    group.names.push(pod.name);
    groups.set(key, group);
  }
  return [...groups.values()]
    .filter(({ body }) => body.length > 0)
    .flatMap(({ names, body }) => section(`Would create Pod ${summarise(names)}`, body));
}

function featuresText(
  features: readonly FeatureReport[],
  { everyFeature, paint }: Style,
): string[] {
  const relevant = features.filter(isRelevant);
  // The slice is the question that most people come with, so it is always answered in full.
  const isFolded = ({ feature, reason, warnings }: FeatureReport): boolean =>
    !everyFeature &&
    warnings.length === 0 &&
    feature !== sliceRule.feature &&
    reason === engineReasons['namespace-not-opted-in'].code;
  const folded = relevant.filter(isFolded).map(({ feature }) => feature);
  return [
    ...relevant.filter((each) => !isFolded(each)).flatMap((each) => featureText(each, paint)),
    ...(folded.length > 0
      ? [paint('dim', `The namespace has not opted in to ${folded.join(', ')}.`)]
      : []),
  ];
}

function featureText(report: FeatureReport, paint: Paint): string[] {
  const { checks, decidedBy, routing, result, remedy, handledBy, message } = report;
  // Without a remedy, the check that failed is not a problem. The pod may be on its slice already.
  const deciding =
    decidedBy === undefined || remedy === undefined ? [] : checks.slice(decidedBy, decidedBy + 1);
  const causes = result === 'skipped' ? deciding : routing.filter(isFailed);
  const handler = result === 'patched' && handledBy ? ` The ${handledBy} handles it.` : '';
  return section(`${headline(report, paint)}: ${message}${handler}`, [
    ...causes.map((step) => stepText(step, paint)),
    ...recordLines(report),
    ...adviceText(report, paint),
  ]);
}
