/** A dry run cannot bind a pod, so the way that a Binding takes is judged by the registered selectors. */
import { bindingOf, creationOf } from '../admission/creation.js';
import type { AdmissionRule } from '../admission/rule.js';
import type { NamespaceFacts } from '../cluster/namespaces.js';
import { visibleEntriesOf } from '../installation/find.js';
import { matchEntries, type EntryMatch } from '../installation/matcher.js';
import { probePod } from '../installation/probe-pod.js';
import { formatLabelSelector } from '../kube/label-selector.js';
import { summarise } from '../runtime/summarise.js';
import { entriesForProbe } from './probe.js';
import { failed, warning, type CheckContext, type Result } from './result.js';

/** Undefined if the rule takes no Bindings, or gets those of every namespace whose pods it gets. */
export function checkBindings(
  context: CheckContext,
  rule: AdmissionRule,
  namespaces: readonly NamespaceFacts[],
): Result | undefined {
  const missed = namespaces.flatMap((namespace) => {
    const matches = entriesForBinding(context, rule, namespace);
    const [entry] = matches;
    return entry && !matches.some(({ selected }) => selected) ? { namespace, entry } : [];
  });
  const isTotal = missed.length === namespaces.length;
  // A namespace whose pods are left out too was left out on purpose.
  const surprises = missed.filter(
    ({ namespace }) =>
      isTotal ||
      entriesForProbe(context, { rule, additions: rule.probe }, namespace).some(
        ({ selected }) => selected,
      ),
  );
  const [first] = surprises;
  if (first === undefined) return undefined;
  const names = summarise(surprises.map(({ namespace }) => namespace.name));
  const key = rule.entries.find(({ kinds }) => kinds.includes('Binding'))?.valuesKey;
  return (isTotal ? failed : warning)(
    `No Binding in ${names} is sent to Berth, so a pod that is scheduled there starts without its values: ${describeUnmet(first.entry)}.`,
    `Take the selector out of the chart value webhooks.${key}, or label the namespace. A Binding has none of its pod's labels.`,
  );
}

function entriesForBinding(
  { installation, reader }: CheckContext,
  rule: AdmissionRule,
  { name, labels }: NamespaceFacts,
): EntryMatch[] {
  const { request } = bindingOf(creationOf(probePod(name, rule.probe), name), 'any', reader);
  return matchEntries(visibleEntriesOf(installation), rule, request, labels);
}

function describeUnmet({ name, selectors }: EntryMatch): string {
  return selectors
    .filter(({ unmet }) => unmet.length > 0)
    .map(({ field, unmet }) => `the ${field} of ${name} needs ${formatLabelSelector(unmet)}`)
    .join(', and ');
}
