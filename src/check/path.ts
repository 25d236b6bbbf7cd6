/** Proves the whole path with server-side dry runs, and compares each answer with the engine's. */
import { text } from 'node:stream/consumers';
import jsonPatch from 'fast-json-patch';
import { creationOf } from '../admission/creation.js';
import type { Probe } from '../admission/rule.js';
import type { Verdict } from '../admission/verdict.js';
import { collectionPath } from '../cluster/api-paths.js';
import { hasStatus, TimeoutError } from '../cluster/api-errors.js';
import type { Transport } from '../cluster/transport.js';
import { FEATURES } from '../features/registry.js';
import { POLICY_MARK_LABEL } from '../features/slice/keys.js';
import { sliceRule } from '../features/slice/rule.js';
import { jsonEqual, valueAt } from '../kube/json.js';
import { labelOf } from '../kube/metadata.js';
import type { Pod } from '../kube/objects.js';
import { pods } from '../kube/resources.js';
import { asMap } from '../kube/unchecked.js';
import { messageOf, UnavailableError } from '../runtime/errors.js';
import { expectsPolicy } from '../installation/find.js';
import { optedInNamespaces, sliceVerdicts } from './namespaces.js';
import { failed, ok, unknown, type CheckContext, type CheckResult, type Result } from './result.js';

interface Trial {
  readonly name: string;
  readonly feature: string;
  readonly namespace: string;
  readonly probe: Probe;
  readonly throughPolicy?: boolean;
}

/** Longer than the entries' default timeouts, so that the API server gets to name the one that hangs. */
const TIMEOUT_MS = 20_000;
const MAX_SLICES = 50;
const SEE_OTHERS =
  'The other checks name the cause. If pods must start now, see docs/operating.md#the-emergency-exit.';

export async function checkPaths(context: CheckContext): Promise<CheckResult[]> {
  const { config } = context.installed();
  const trials = await sliceTrials(context);
  const skipped: CheckResult[] = [];
  for (const { name: feature, configKey, rule } of FEATURES) {
    if (rule === undefined || !config[configKey].enabled) continue;
    const [namespace] = rule === sliceRule ? [] : await optedInNamespaces(context, rule);
    if (namespace)
      trials.push({
        name: `path/${feature}`,
        feature,
        namespace: namespace.name,
        probe: rule.probe,
      });
    else if (!trials.some((trial) => trial.feature === feature))
      skipped.push({ name: `path/${feature}`, ...unknown('Not checked: no namespace uses it.') });
  }
  const tried = trials.map(async (trial) => ({
    name: trial.name,
    ...(await attempt(context, trial)),
  }));
  return [...(await Promise.all(tried)), ...skipped];
}

/** One namespace of each slice: if there is a choice, not one in audit mode. */
async function sliceTrials(context: CheckContext): Promise<Trial[]> {
  const members = (await sliceVerdicts(context)).filter(
    ({ verdict }) => verdict.operations.length > 0,
  );
  const bySlice = new Map<string | undefined, { namespace: string; isEnforced: boolean }>();
  for (const { namespace, verdict } of members) {
    const slice = namespace.labels[sliceRule.optIn.label];
    if (!bySlice.get(slice)?.isEnforced)
      bySlice.set(slice, { namespace: namespace.name, isEnforced: verdict.result === 'patched' });
  }
  const { feature, probe } = sliceRule;
  const hasPolicy = expectsPolicy(context.registrations());
  return [...bySlice].slice(0, MAX_SLICES).flatMap(([slice, { namespace, isEnforced }]) => [
    { name: `path/slice/${slice}`, feature, namespace, probe },
    ...(hasPolicy && isEnforced
      ? [
          {
            name: `path/slice/${slice}/policy`,
            feature,
            namespace,
            probe: {},
            throughPolicy: true,
          },
        ]
      : []),
  ]);
}

async function attempt(
  { installed, reader, transport }: CheckContext,
  trial: Trial,
): Promise<Result> {
  const { feature, namespace, probe, throughPolicy } = trial;
  const sent = probePod(namespace, probe);
  const where = `A dry-run pod in ${namespace}`;
  try {
    const expected = await installed().engine.admit(creationOf(sent, namespace), reader, feature);
    const answer = await dryRun(transport, sent, namespace);
    if (throughPolicy && labelOf(answer.pod, POLICY_MARK_LABEL) === undefined)
      return failed(
        `${where} was not handled by the admission policy.`,
        'After a restart of the API server, try again in a minute. Otherwise see docs/slice.md#the-admission-policy.',
      );
    const [verdict] = expected.verdicts as [Verdict];
    const difference = differenceOf({ sent, wanted: expected.object, verdict, probe }, answer);
    return difference
      ? failed(
          `${where} ${difference}, so Berth was not called or runs another configuration.`,
          SEE_OTHERS,
        )
      : ok(
          `${where} got the engine's answer from the ${throughPolicy ? 'policy' : 'webhook'} (${verdict.reason.code}).`,
        );
  } catch (error) {
    if (!(error instanceof UnavailableError)) throw error;
    if (error instanceof TimeoutError)
      return failed(
        `${where} got no answer in ${TIMEOUT_MS / 1000} s, so a webhook hangs.`,
        SEE_OTHERS,
      );
    const refusal = /failed calling webhook "[\w-]+\.berth\.dev".*/.exec(error.message);
    if (refusal) return failed(`${where} was refused: ${refusal[0]}`, SEE_OTHERS);
    return unknown(
      `Not checked: ${messageOf(error)}.`,
      hasStatus(error, 403) ? `It takes the right to create pods in ${namespace}.` : null,
    );
  }
}

interface Expectation {
  readonly sent: Pod;
  readonly wanted: Pod;
  readonly verdict: Verdict;
  readonly probe: Probe;
}

/** Only Berth's own paths are compared, because the API server and other webhooks change the rest. */
function differenceOf(
  { sent, wanted, verdict, probe }: Expectation,
  answer: { pod: Pod; warnings: string },
): string | undefined {
  const at = (pod: Pod, pointer: string): unknown =>
    valueAt(
      pod,
      ...pointer
        .split('/')
        .slice(1)
        .map((step) => (/^\d+$/.test(step) ? Number(step) : jsonPatch.unescapePathComponent(step))),
    );
  const wrong = verdict.operations.find(({ path }) =>
    probe.varies && verdict.result === 'patched'
      ? jsonEqual(at(answer.pod, path), at(sent, path))
      : !jsonEqual(at(answer.pod, path), at(wanted, path)),
  );
  if (wrong) return `did not get the engine's change to ${wrong.path}`;
  const hasWarned = answer.warnings.includes(`berth ${verdict.feature} (`);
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

function dryRun(
  transport: Transport,
  pod: Pod,
  namespace: string,
): Promise<{ pod: Pod; warnings: string }> {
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
