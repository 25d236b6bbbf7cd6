/** One server-side dry run of a pod, whose answer is compared with the engine's. */
import { text } from 'node:stream/consumers';
import jsonPatch from 'fast-json-patch';
import { creationOf } from '../admission/creation.js';
import type { Admission } from '../admission/engine.js';
import type { AdmissionRule, Probe } from '../admission/rule.js';
import { isWarningFor, type Verdict } from '../admission/verdict.js';
import { withoutSecrets } from '../certs/secret-paths.js';
import { isAllowed } from '../cluster/access.js';
import { ForbiddenError, hasStatus, TimeoutError } from '../cluster/api-errors.js';
import { collectionPath } from '../cluster/api-paths.js';
import type { NamespaceFacts } from '../cluster/namespaces.js';
import type { Transport } from '../cluster/transport.js';
import { POLICY_MARK_LABEL } from '../features/slice/keys.js';
import { visibleEntriesOf } from '../installation/find.js';
import { matchEntries, type EntryMatch } from '../installation/matcher.js';
import { jsonEqual, valueAt } from '../kube/json.js';
import { labelOf } from '../kube/metadata.js';
import type { Pod } from '../kube/objects.js';
import { pods } from '../kube/resources.js';
import { asMap } from '../kube/unchecked.js';
import { messageOf } from '../runtime/errors.js';
import { notChecked } from './context.js';
import { failed, ok, unknown, type CheckContext, type Result } from './result.js';

/** Longer than the entries' default timeouts, so that the API server gets to name the one that hangs. */
const TIMEOUT_MS = 20_000;
const SEE_OTHERS =
  'The other checks name the cause. If pods must start now, see docs/operating.md#the-emergency-exit.';

export interface ProbeResult extends Result {
  /** Berth neither changes nor can refuse a pod there, so no dry run can show that it was called. */
  readonly traceless?: true;
}

interface Answer {
  readonly pod: Pod;
  /** The Warning header. */
  readonly warnings: string;
}

export interface Route {
  readonly rule: AdmissionRule;
  /** The rule's `probe` sends a pod to the webhook. A plain pod is the policy's. */
  readonly through: 'webhook' | 'policy';
}

/** It is `ok` only if the answer would have been different without Berth. */
export async function probe(
  context: CheckContext,
  { rule, through }: Route,
  namespace: NamespaceFacts,
): Promise<ProbeResult> {
  const { installed, reader, transport } = context;
  const additions = through === 'webhook' ? rule.probe : {};
  const sent = probePod(namespace.name, additions);
  const expected = await installed().engine.admit(creationOf(sent, ''), reader, rule.feature);
  const subject = `A dry-run pod in ${namespace.name}`;
  let answer: Answer;
  try {
    answer = await createAsDryRun(transport, sent, namespace.name);
  } catch (error) {
    return judgeRefusal(transport, error, subject, namespace.name);
  }
  if (through === 'policy' && labelOf(answer.pod, POLICY_MARK_LABEL) === undefined)
    return failed(
      `${subject} was not handled by the admission policy.`,
      'After a restart of the API server, try again in a minute. Otherwise see docs/slice.md#the-admission-policy.',
    );
  const difference = differenceOf(sent, expected, answer, additions);
  if (difference)
    return failed(
      `${subject} ${difference}, so Berth was not called or runs another configuration.`,
      SEE_OTHERS,
    );
  const [{ result, operations, warnings, reason }] = expected.verdicts as [Verdict];
  const code = result === 'audited' ? `${reason.code}, in audit mode` : reason.code;
  if (operations.length > 0 || warnings.length > 0)
    return ok(`${subject} got the engine's answer from the ${through} (${code}).`);
  const closed = entriesForProbe(context, rule, namespace).find(
    ({ selected, conditions, failurePolicy }) =>
      selected && conditions.every(({ holds }) => holds) && failurePolicy === 'Fail',
  );
  if (closed) return ok(`${subject} got through ${closed.name}, which fails closed (${code}).`);
  const why = `Berth leaves pods in ${namespace.name} as they are (${code})`;
  return { ...unknown(`Not checked: ${why}, so a dry run shows nothing.`), traceless: true };
}

export function entriesForProbe(
  { installation }: CheckContext,
  rule: AdmissionRule,
  { name, labels }: NamespaceFacts,
): EntryMatch[] {
  const request = creationOf(probePod(name, rule.probe), name);
  return matchEntries(visibleEntriesOf(installation), rule, request, labels);
}

async function judgeRefusal(
  transport: Transport,
  error: unknown,
  subject: string,
  namespace: string,
): Promise<Result> {
  if (error instanceof TimeoutError)
    return failed(
      `${subject} got no answer in ${TIMEOUT_MS / 1000} s, so a webhook hangs.`,
      SEE_OTHERS,
    );
  // This is how the API server reports a webhook that it could not call. Its message names the entry.
  if (hasStatus(error, 500))
    return failed(`${subject} was refused: ${withoutSecrets(messageOf(error))}`, SEE_OTHERS);
  // A quota or a policy answers 403 too.
  const access = { verb: 'create', resource: pods, namespace };
  return error instanceof ForbiddenError && !(await isAllowed(transport, access))
    ? notChecked(error, `It takes the right to create pods in ${namespace}.`)
    : notChecked(error, `Let a pod with the label berth.dev/check=true into ${namespace}.`);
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
  const wrong = verdict.operations.find(({ path }) =>
    varies && verdict.result === 'patched'
      ? jsonEqual(at(answer.pod, path), at(sent, path))
      : !jsonEqual(at(answer.pod, path), at(expected.object, path)),
  );
  if (wrong) return `did not get the engine's change to ${wrong.path}`;
  const hasWarned = isWarningFor(answer.warnings, verdict.feature);
  const mustWarn = verdict.warnings.length > 0 && verdict.result !== 'patched';
  return mustWarn && !hasWarned ? `drew no warning from ${verdict.feature}` : undefined;
}

/** It meets the restricted Pod Security profile, and has the requests and limits that a quota wants. */
function probePod(namespace: string, { labels, annotations, spec }: Probe): Pod {
  const amounts = { cpu: '10m', memory: '16Mi' };
  const securityContext = {
    runAsNonRoot: true,
    allowPrivilegeEscalation: false,
    capabilities: { drop: ['ALL'] },
    seccompProfile: { type: 'RuntimeDefault' },
  };
  const mark = { 'berth.dev/check': 'true' };
  return {
    apiVersion: 'v1',
    kind: 'Pod',
    metadata: {
      generateName: 'berth-check-',
      namespace,
      labels: { ...mark, ...asMap(labels) },
      annotations: { ...mark, ...asMap(annotations) },
    },
    spec: {
      containers: [
        {
          name: 'check',
          image: 'berth-check',
          securityContext,
          resources: { requests: amounts, limits: amounts },
        },
      ],
      ...spec,
    },
  };
}

function createAsDryRun(transport: Transport, pod: Pod, namespace: string): Promise<Answer> {
  const path = `${collectionPath(pods, namespace)}?dryRun=All`;
  const body = { type: 'application/json', value: pod };
  return transport.stream(
    { method: 'POST', path, body, timeoutMs: TIMEOUT_MS },
    async (response) => ({
      warnings: response.headers.warning ?? '',
      pod: JSON.parse(await text(response)) as Pod,
    }),
  );
}
