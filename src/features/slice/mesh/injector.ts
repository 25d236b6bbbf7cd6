/** Network Service Mesh's injector, which turns a pod's keys into a sidecar. Berth learns it from its registration. */
import type { Source } from '../../../cluster/source.js';
import type { Json } from '../../../kube/json.js';
import {
  matchesLabels,
  readLabelSelector,
  type LabelSelector,
} from '../../../kube/label-selector.js';
import { identityOf } from '../../../kube/metadata.js';
import type { Webhook, WebhookConfiguration } from '../../../kube/objects.js';
import { webhookConfigurations } from '../../../kube/resources.js';
import { asString, asStrings, itemsOf } from '../../../kube/unchecked.js';

export interface Injector {
  /** The name of its MutatingWebhookConfiguration. */
  readonly configuration: string;
  readonly entry: string;
  readonly namespaceSelector: LabelSelector;
  readonly objectSelector: LabelSelector;
}

/** For each webhook configuration, the entries of the mesh's that it has. */
export const injectorSource: Source<readonly Injector[]> = {
  name: 'mesh-injectors',
  resource: webhookConfigurations,
  trim: injectorsOf,
};

/** The names differ between KubeSlice's charts. */
export function injectorsOf(registration: WebhookConfiguration): Injector[] {
  const configuration = identityOf(registration).name;
  const isMesh = (name: string): boolean => /^nsm-|networkservicemesh/.test(name);
  return itemsOf(registration.webhooks).flatMap((webhook) => {
    const entry = asString(webhook.name) ?? '';
    if (!(isMesh(configuration) || isMesh(entry)) || !seesNewPods(webhook)) return [];
    return {
      configuration,
      entry,
      namespaceSelector: readLabelSelector(webhook.namespaceSelector),
      objectSelector: readLabelSelector(webhook.objectSelector),
    };
  });
}

export function seesNewPods({ rules }: Webhook): boolean {
  const lists = (list: Json | undefined, ...values: string[]): boolean =>
    asStrings(list).some((item) => item === '*' || values.includes(item));
  return itemsOf(rules).some(
    ({ resources, operations }) =>
      lists(resources, 'pods', 'pods/*', '*/*') && lists(operations, 'CREATE'),
  );
}

/** What labels lack, for the injector that they come closest to. Empty if one selects them, or there is none. */
export function unmetRequirements(
  injectors: readonly Injector[],
  selector: 'namespaceSelector' | 'objectSelector',
  labels: Json | undefined,
): LabelSelector {
  const unmet = injectors.map((injector) =>
    injector[selector].filter((requirement) => !matchesLabels([requirement], labels)),
  );
  return unmet.sort((left, right) => left.length - right.length)[0] ?? [];
}
