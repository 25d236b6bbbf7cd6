/** The pod that the commands create as a dry run. */
import { text } from 'node:stream/consumers';
import type { BerthKey } from '../kube/berth-keys.js';
import type * as api from '@kubernetes/client-node';
import type { Probe } from '../admission/rule.js';
import { ForbiddenError, orForbidden } from '../cluster/api-errors.js';
import { collectionPath } from '../cluster/api-paths.js';
import { listAll, type Inventory } from '../cluster/inventory.js';
import type { Transport } from '../cluster/transport.js';
import type { StringMap } from '../kube/json.js';
import { identityOf } from '../kube/metadata.js';
import type { KubeObject, Pod } from '../kube/objects.js';
import { formatBinary, formatDecimal, parseQuantity, type Nanos } from '../kube/quantity.js';
import { namespacedResource, pods, type Resource } from '../kube/resources.js';
import { asMap, entryOf, itemsOf, type Unchecked } from '../kube/unchecked.js';

/** Longer than the entries' default timeouts, so that the API server gets to name the one that hangs. */
export const DRY_RUN_TIMEOUT_MS = 20_000;
export const PROBE_PREFIX = 'berth-check-';
export const PROBE_LABEL = 'berth.dev/check' satisfies BerthKey;
/** Webhooks deny with 400 or 403, policies with 403 or 422, and a pod that a patch has spoilt is a 422. */
export const DENIALS = [400, 403, 422];

const limitRanges = namespacedResource('v1', 'LimitRange', 'limitranges');
/** A quota on either makes every container state it. */
const USUAL_AMOUNTS = { cpu: '10m', memory: '16Mi' };

export interface Answer {
  readonly pod: Pod;
  /** The Warning header. */
  readonly warnings: string;
}

/** It meets the restricted Pod Security profile. `amounts` are both its requests and its limits. */
export function probePod(
  namespace: string,
  { labels, annotations, spec }: Probe,
  amounts: StringMap = USUAL_AMOUNTS,
): Pod {
  const securityContext = {
    runAsNonRoot: true,
    allowPrivilegeEscalation: false,
    capabilities: { drop: ['ALL'] },
    seccompProfile: { type: 'RuntimeDefault' },
  };
  const mark = { [PROBE_LABEL]: 'true' };
  return {
    apiVersion: 'v1',
    kind: 'Pod',
    metadata: {
      generateName: PROBE_PREFIX,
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

/** Where LimitRanges may not be read, the usual amounts are tried, and a refusal names the limit. */
export async function readAmounts(inventory: Inventory, namespace: string): Promise<StringMap> {
  const ranges = await orForbidden(listAll(inventory, { resource: limitRanges, namespace }));
  return amountsWithin(ranges instanceof ForbiddenError ? [] : ranges);
}

/** The usual amounts, moved into every range. A request that equals its limit meets any ratio. */
export function amountsWithin(ranges: readonly Unchecked<api.V1LimitRange>[]): StringMap {
  const limits = ranges
    .flatMap(({ spec }) => itemsOf(spec?.limits))
    .filter(({ type }) => type === 'Container' || type === 'Pod');
  const bounds = (field: 'min' | 'max', resource: string): Nanos[] =>
    limits.flatMap((limit) => parseQuantity(entryOf(asMap(limit[field]), resource)) ?? []);
  const wanted = { ...USUAL_AMOUNTS, 'ephemeral-storage': '16Mi' };
  const amounts = Object.entries(wanted).flatMap(([resource, usual]): [string, string][] => {
    const [minima, maxima] = [bounds('min', resource), bounds('max', resource)];
    if (!(resource in USUAL_AMOUNTS) && minima.length + maxima.length === 0) return [];
    const capped = maxima.reduce((a, b) => (b < a ? b : a), parseQuantity(usual) as Nanos);
    const amount = minima.reduce((a, b) => (b > a ? b : a), capped);
    return [[resource, resource === 'cpu' ? formatDecimal(amount) : formatBinary(amount)]];
  });
  return Object.fromEntries(amounts);
}

export async function createAsDryRun(transport: Transport, pod: Pod): Promise<Answer> {
  const { object, warnings } = await sendAsDryRun(transport, pods, pod);
  return { pod: object, warnings };
}

/** Each is `299 - "text"`, in which a backslash escapes the next character. */
export function warningsIn(header: string): string[] {
  return [...header.matchAll(/"((?:[^"\\]|\\.)*)"/g)].map(([, quoted = '']) =>
    quoted.replace(/\\(.)/g, '$1'),
  );
}

export function sendAsDryRun(
  transport: Transport,
  resource: Resource,
  object: KubeObject,
): Promise<{ object: KubeObject; warnings: string }> {
  const path = `${collectionPath(resource, identityOf(object).namespace)}?dryRun=All`;
  const body = { type: 'application/json', value: object };
  return transport.stream(
    { method: 'POST', path, body, timeoutMs: DRY_RUN_TIMEOUT_MS },
    async (response) => ({
      warnings: response.headers.warning ?? '',
      object: JSON.parse(await text(response)) as KubeObject,
    }),
  );
}
