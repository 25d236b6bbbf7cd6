import { engineReasons } from '../../src/admission/reasons.js';
import { EVENT_REASONS } from '../../src/controller/event-reasons.js';
import { problemReasons, summaryReasons } from '../../src/features/dns/reasons.js';
import { FEATURES } from '../../src/features/registry.js';
import { eventReasonOf } from '../../src/runtime/reasons.js';
import { code, page, prose, table } from './reference.js';

const fromCode = (reason, feature, on) => ({
  reason: eventReasonOf(reason),
  type: reason.warn ? 'Warning' : 'Normal',
  feature,
  on,
  meaning: reason.summary,
});

/** What `DecisionEvents` records for a hook's reasons. */
const fromDecisions = (reasons, feature) =>
  Object.values(reasons)
    .filter((reason) => reason.warn && !reason.onlyInCommands)
    .map((reason) => fromCode(reason, feature, EVENT_REASONS.Audited.on));

function allEvents() {
  return [
    ...Object.entries(EVENT_REASONS).map(([reason, declared]) => ({ reason, ...declared })),
    ...fromDecisions(engineReasons),
    ...FEATURES.flatMap(({ name, rule, reasons }) => (rule ? fromDecisions(reasons, name) : [])),
    ...Object.values({ ...summaryReasons, ...problemReasons }).map((reason) =>
      fromCode(reason, 'dns', EVENT_REASONS.DnsEventsLimited.on),
    ),
  ];
}

export function eventsPage() {
  const sections = new Map(
    [undefined, ...FEATURES.map(({ name }) => name)].map((name) => [name, []]),
  );
  for (const { feature, reason, type, on, meaning } of allEvents()) {
    if (!sections.has(feature)) throw new Error(`${reason} names ${feature}, which is no feature.`);
    sections.get(feature).push([code(reason), type, on, prose(meaning)]);
  }
  return page(
    'Events',
    `Berth's Events have the source \`berth\`, so \`kubectl get events -A --field-selector source=berth\` lists them.
"Workload or Namespace" marks a decision of the webhook. Its Event goes on the workload, or on the Namespace if the
pod has no workload that Berth can read. \`events.enabled: false\` turns those off.
Where a reason is a [reason code](reasons.md) in UpperCamelCase, that page has the remedy.`,
    ...[...sections]
      .filter(([, rows]) => rows.length > 0)
      .flatMap(([feature = 'Any feature', rows]) => [
        `## ${feature}`,
        table(['Reason', 'Type', 'On', 'Meaning'], rows),
      ]),
  );
}
