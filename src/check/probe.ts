/** One server-side dry run of a pod, whose answer is compared with the engine's. */
import jsonPatch from 'fast-json-patch';
import { creationOf } from '../admission/creation.js';
import type { Admission } from '../admission/engine.js';
import type { AdmissionRule, Probe } from '../admission/rule.js';
import { isWarningFor, type Verdict } from '../admission/verdict.js';
import type { NamespaceFacts } from '../cluster/namespaces.js';
import { POLICY_MARK_LABEL } from '../features/slice/keys.js';
import { visibleEntriesOf } from '../installation/find.js';
import { matchEntries, type EntryMatch } from '../installation/matcher.js';
import { jsonEqual, valueAt } from '../kube/json.js';
import { labelOf } from '../kube/metadata.js';
import type { Pod } from '../kube/objects.js';
import { createAsDryRun, probePod, readAmounts, type Answer } from '../installation/probe-pod.js';
import { judgeRefusal } from './refusal.js';
import { failed, ok, unknown, type CheckContext, type ProbeResult } from './result.js';

export interface Route {
  readonly rule: AdmissionRule;
  readonly through: 'webhook' | 'policy';
  /** What the pod needs to take this route. */
  readonly additions: Probe;
  /** Another webhook makes the same changes, so they prove nothing. */
  readonly hasRival?: boolean;
}

export interface Probed {
  readonly result: ProbeResult;
  /** As the API server would store it. Undefined if it was refused. */
  readonly pod?: Pod;
}

/** It is `ok` only if the answer would have been different without Berth. */
export async function probe(
  context: CheckContext,
  route: Route,
  namespace: NamespaceFacts,
): Promise<Probed> {
  const { installed, reader, transport, inventory } = context;
  const { rule, through, additions } = route;
  const amounts = await readAmounts(inventory, namespace.name);
  const sent = probePod(namespace.name, additions, amounts);
  const expected = await installed().engine.admit(creationOf(sent, ''), reader, rule.feature);
  let answer: Answer;
  try {
    answer = await createAsDryRun(transport, sent);
  } catch (error) {
    const refusal = { error, rule, namespace: namespace.name, amounts };
    return { result: await judgeRefusal(context, refusal) };
  }
  const subject = `A dry-run pod in ${namespace.name}`;
  if (through === 'policy' && labelOf(answer.pod, POLICY_MARK_LABEL) === undefined)
    return {
      result: failed(
        `${subject} was not handled by the admission policy.`,
        'After a restart of the API server, try again in a minute. Otherwise see docs/features/slice.md#the-admission-policy.',
      ),
    };
  const difference = differenceOf(sent, expected, answer, additions);
  const result = difference
    ? failed(
        `${subject} ${difference}, so Berth was not called or runs another configuration.`,
        'The other checks name the cause. If pods must start now, see docs/operating/outages.md#the-emergency-exit.',
      )
    : evidenceOf(context, route, namespace, expected.verdicts[0] as Verdict);
  return { result, pod: answer.pod };
}

/** What an answer that agrees with the engine's shows. */
function evidenceOf(
  context: CheckContext,
  route: Route,
  namespace: NamespaceFacts,
  { result, warnings, reason }: Verdict,
): ProbeResult {
  const subject = `A dry-run pod in ${namespace.name}`;
  if (result === 'audited')
    return ok(`${subject} drew Berth's warning, and no change from it: it is in audit mode.`);
  if (result === 'patched' ? !route.hasRival : warnings.length > 0)
    return ok(`${subject} got the expected answer from the ${route.through} (${reason.code}).`);
  const closed = entriesForProbe(context, route, namespace).find(
    ({ selected, conditions, failurePolicy }) =>
      selected && conditions.every(({ holds }) => holds) && failurePolicy === 'Fail',
  );
  if (closed)
    return ok(`${subject} got through ${closed.name}, which fails closed (${reason.code}).`);
  if (result === 'patched')
    return unknown(
      `Not checked: another webhook gives pods in ${namespace.name} the same keys, so a dry run shows nothing.`,
      'Check again when it is retired. See docs/guides/migrating.md.',
    );
  const why = `Berth leaves pods in ${namespace.name} as they are (${reason.code})`;
  return { ...unknown(`Not checked: ${why}, so a dry run shows nothing.`), isMoot: true };
}

export function entriesForProbe(
  { installation }: CheckContext,
  { rule, additions }: Pick<Route, 'rule' | 'additions'>,
  { name, labels }: NamespaceFacts,
): EntryMatch[] {
  const request = creationOf(probePod(name, additions), name);
  return matchEntries(visibleEntriesOf(installation), rule, request, labels);
}

/** Only Berth's own paths are compared, because the API server and other webhooks change the rest. */
function differenceOf(
  sent: Pod,
  expected: Admission,
  answer: Answer,
  { varies }: Probe,
): string | undefined {
  const [verdict] = expected.verdicts as [Verdict];
  const at = (pod: Pod, pointer: string): unknown =>
    valueAt(
      pod,
      ...pointer
        .split('/')
        .slice(1)
        .map((step) => (/^\d+$/.test(step) ? Number(step) : jsonPatch.unescapePathComponent(step))),
    );
  // In audit mode the warning is the evidence, since another webhook may write the same paths.
  const sentOperations = verdict.result === 'patched' ? verdict.operations : [];
  // The path of an append names no item, so its list is compared.
  const listOf = (path: string): string => path.replace(/\/-$/, '');
  const wrong = sentOperations.find(({ path }) =>
    varies
      ? jsonEqual(at(answer.pod, listOf(path)), at(sent, listOf(path)))
      : !jsonEqual(at(answer.pod, path), at(expected.object, path)),
  );
  if (wrong) return `did not get the expected change to ${wrong.path}`;
  const hasWarned = isWarningFor(answer.warnings, verdict.feature);
  const mustWarn = verdict.warnings.length > 0 && verdict.result !== 'patched';
  return mustWarn && !hasWarned ? `drew no warning from ${verdict.feature}` : undefined;
}
