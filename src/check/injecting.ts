/** Who changes pods: Berth, unless it only audits, and KubeSlice's own webhook, until it is retired. */
import { isAudited } from '../admission/scope.js';
import type { NamespaceFacts } from '../cluster/namespaces.js';
import type { Source } from '../cluster/source.js';
import { seesNewPods } from '../features/slice/mesh/injector.js';
import { sliceRule } from '../features/slice/rule.js';
import { FEATURES } from '../features/registry.js';
import { matchesLabels, readLabelSelector, type LabelSelector } from '../kube/label-selector.js';
import { identityOf } from '../kube/metadata.js';
import type { WebhookConfiguration } from '../kube/objects.js';
import { webhookConfigurations } from '../kube/resources.js';
import { asString, itemsOf } from '../kube/unchecked.js';
import { shellWords } from '../runtime/shell.js';
import { summarise } from '../runtime/summarise.js';
import { optedInNamespaces } from './namespaces.js';
import { ok, warning, type CheckContext, type Result } from './result.js';

const KUBESLICE_ENTRY = 'webhook.kubeslice.io';
/** Helm leaves a field that its chart does not set, so this outlasts an upgrade and a rollback. */
const RETIREMENT = JSON.stringify({
  webhooks: [
    { name: KUBESLICE_ENTRY, matchConditions: [{ name: 'retired', expression: 'false' }] },
  ],
});

export interface KubeSliceWebhook {
  readonly configuration: string;
  readonly namespaceSelector: LabelSelector;
}

const kubeSliceSource: Source<KubeSliceWebhook[]> = {
  name: 'kubeslice-webhooks',
  resource: webhookConfigurations,
  trim: (registration: WebhookConfiguration) =>
    itemsOf(registration.webhooks)
      .filter((entry) => entry.name === KUBESLICE_ENTRY && seesNewPods(entry))
      .filter(({ matchConditions }) =>
        itemsOf(matchConditions).every(
          ({ expression }) => asString(expression)?.trim() !== 'false',
        ),
      )
      .map((entry) => ({
        configuration: identityOf(registration).name,
        namespaceSelector: readLabelSelector(entry.namespaceSelector),
      })),
};

/** Undefined if it is not registered, or is retired. */
export async function findKubeSliceWebhook({
  reader,
}: CheckContext): Promise<KubeSliceWebhook | undefined> {
  return (await reader.list(kubeSliceSource)).flat()[0];
}

export function injectsIn(
  webhook: KubeSliceWebhook | undefined,
  { labels }: NamespaceFacts,
): boolean {
  return webhook !== undefined && matchesLabels(webhook.namespaceSelector, labels);
}

export async function checkKubeSliceWebhook(context: CheckContext): Promise<Result> {
  const webhook = await findKubeSliceWebhook(context);
  if (webhook === undefined) return ok("KubeSlice's own pod webhook is not called.");
  const { enabled, mode } = context.installed().config.slice;
  const subject = `KubeSlice's own webhook, ${webhook.configuration},`;
  if (!enabled) return ok(`${subject} injects, and Berth's slice feature is off.`);
  if (mode === 'audit') return ok(`${subject} injects, while Berth audits.`);
  const patch = ['patch', 'mutatingwebhookconfiguration', webhook.configuration, '-p', RETIREMENT];
  return warning(
    `${subject} injects as well as Berth, so pods need both to be up. docs/guides/migrating.md retires it.`,
    `kubectl ${shellWords(patch)}`,
  );
}

export async function checkMode(context: CheckContext): Promise<Result> {
  const { engine } = context.installed();
  const rival = await findKubeSliceWebhook(context);
  const sentences: string[] = [];
  let isAnyLeftAlone = false;
  for (const { scope, mode } of engine.hooks) {
    const rule = FEATURES.find(({ name }) => name === scope.feature)?.rule;
    const namespaces = rule ? await optedInNamespaces(context, rule) : [];
    const audited = namespaces.filter(({ labels }) => mode === 'audit' || isAudited(labels));
    if (mode !== 'audit' && audited.length === 0) continue;
    const where = mode === 'audit' ? '' : ` in ${summarise(audited.map(({ name }) => name))}`;
    const isCovered =
      rule === sliceRule && rival && audited.every((namespace) => injectsIn(rival, namespace));
    isAnyLeftAlone ||= !isCovered;
    const effect = isCovered ? "and KubeSlice's webhook injects" : 'so it changes no pod';
    sentences.push(`${scope.feature} only audits${where}, ${effect}.`);
  }
  if (sentences.length === 0) return ok('Every enabled feature enforces.');
  const message = sentences.join(' ');
  return isAnyLeftAlone
    ? warning(
        message,
        "To enforce, set the feature's mode to enforce, and take the label berth.dev/mode off the namespaces.",
      )
    : ok(message);
}
