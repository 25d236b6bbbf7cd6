import { creationOf } from '../admission/creation.js';
import type { AdmissionRule } from '../admission/rule.js';
import { isOptedIn } from '../admission/scope.js';
import type { Verdict } from '../admission/verdict.js';
import { namespaceSource, type NamespaceFacts } from '../cluster/namespaces.js';
import { sliceRule } from '../features/slice/rule.js';
import { summarise } from '../runtime/summarise.js';
import { failed, ok, type CheckContext, type Result } from './result.js';

export async function listOptedIn(
  { reader, installation: { configuration } }: CheckContext,
  { optIn }: AdmissionRule,
): Promise<NamespaceFacts[]> {
  const excludeNamespaces =
    configuration instanceof Error ? [] : configuration.config.excludeNamespaces;
  const all = await reader.list(namespaceSource);
  return all.filter(
    ({ name, labels }) => isOptedIn(optIn, labels) && !excludeNamespaces.includes(name),
  );
}

/** What the slice feature would do to a new pod, in each namespace that has its label. */
export async function judgeSliceNamespaces(
  context: CheckContext,
): Promise<{ namespace: NamespaceFacts; verdict: Verdict }[]> {
  const { engine, config } = context.installed();
  const verdicts = [];
  for (const namespace of config.slice.enabled ? await listOptedIn(context, sliceRule) : []) {
    const request = creationOf({ apiVersion: 'v1', kind: 'Pod' }, namespace.name);
    const [verdict] = (await engine.admit(request, context.reader, sliceRule.feature)).verdicts;
    if (verdict) verdicts.push({ namespace, verdict });
  }
  return verdicts;
}

export async function checkNamespaces(context: CheckContext): Promise<Result> {
  const verdicts = await judgeSliceNamespaces(context);
  const stranded = verdicts.filter(({ verdict }) => verdict.reason.warn);
  const [first] = stranded;
  if (first === undefined)
    return ok(`Namespaces with a slice label: ${verdicts.length}. None disagrees with its slice.`);
  const names = summarise(stranded.map(({ namespace }) => namespace.name));
  const { message, reason, remedy = reason.summary } = first.verdict;
  return failed(`Pods start off their slice in ${names} (${reason.code}). ${message}`, remedy);
}
