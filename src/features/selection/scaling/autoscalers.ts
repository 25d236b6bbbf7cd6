import type * as api from '@kubernetes/client-node';
import type { Source } from '../../../cluster/source.js';
import { formatKey, identityOf } from '../../../kube/metadata.js';
import { namespacedResource, splitApiVersion } from '../../../kube/resources.js';
import { asString, type Unchecked } from '../../../kube/unchecked.js';
import type { ScaleTargetSettings } from '../settings.js';
import type { Problem } from './target.js';

export interface Autoscaler {
  readonly name: string;
  /** As `targetIdOf` gives it. */
  readonly target: string;
}

/** KEDA scales through one of these too. */
export const autoscalerSource: Source<Autoscaler> = {
  name: 'horizontal-pod-autoscalers',
  resource: namespacedResource(
    'autoscaling/v2',
    'HorizontalPodAutoscaler',
    'horizontalpodautoscalers',
  ),
  trim(raw: Unchecked<api.V2HorizontalPodAutoscaler>) {
    const identity = identityOf(raw);
    const reference = raw.spec?.scaleTargetRef;
    const target = targetIdOf({
      apiVersion: asString(reference?.apiVersion) ?? '',
      kind: asString(reference?.kind) ?? '',
      namespace: identity.namespace,
      name: asString(reference?.name) ?? '',
    });
    return { name: formatKey(identity), target };
  },
};

type Reference = Pick<ScaleTargetSettings, 'apiVersion' | 'kind' | 'namespace' | 'name'>;

export function autoscalerProblemOf(
  target: Reference,
  autoscalers: readonly Autoscaler[],
): Problem | undefined {
  const id = targetIdOf(target);
  const found = autoscalers.find((each) => each.target === id);
  return found && { problem: `is scaled by HorizontalPodAutoscaler ${found.name}` };
}

/** Every version of a group serves the same object. */
function targetIdOf(target: Reference): string {
  return `${target.kind}.${splitApiVersion(target.apiVersion).group} ${formatKey(target)}`;
}
