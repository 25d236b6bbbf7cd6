import { createHash } from 'node:crypto';
import type { BerthKey } from '../../../kube/berth-keys.js';
import type * as api from '@kubernetes/client-node';
import type { Source } from '../../../cluster/source.js';
import type { JsonObject } from '../../../kube/json.js';
import { hasLabel } from '../../../kube/label-selector.js';
import { annotationOf, identityOf } from '../../../kube/metadata.js';
import { namespacedResource } from '../../../kube/resources.js';
import { asNumber, asString, asStrings, itemsOf, type Unchecked } from '../../../kube/unchecked.js';
import { formatMarker, parseMarker } from '../marker.js';
import type { Owned } from '../provider.js';
import type { Publication } from '../records.js';

interface EndpointShape {
  dnsName: string;
  recordType: string;
  recordTTL: number;
  targets: string[];
}

type DnsEndpoint = Unchecked<api.KubernetesObject & { spec: { endpoints: EndpointShape[] } }>;

export const dnsEndpoints = namespacedResource(
  'externaldns.k8s.io/v1alpha1',
  'DNSEndpoint',
  'dnsendpoints',
);

const OWNER_LABEL = 'berth.dev/dns-owner' satisfies BerthKey;
const MARKER_ANNOTATION = 'berth.dev/dns-marker' satisfies BerthKey;

/** Empty for an object that has our label but not our marker, such as somebody's copy. */
export interface EndpointFacts {
  readonly dnsName?: string;
  readonly owned?: Owned;
}

/** Readable, and the same for every leader. The digest keeps apart the names that read alike. */
export function endpointName(ownerId: string, dnsName: string): string {
  const digest = createHash('sha256').update(`${ownerId}/${dnsName}`).digest('hex').slice(0, 16);
  const words = dnsName.replace('*', 'wildcard').match(/[a-z0-9]+/g) ?? [];
  return `berth-${words.join('-').slice(0, 40)}-${digest}`;
}

/** The parts of a DNSEndpoint that are ours, fit both for creating it and for a merge patch. */
export function endpointBody(
  ownerId: string,
  dnsName: string,
  { namespace, sets }: Publication,
): { readonly metadata: JsonObject; readonly spec: JsonObject } {
  const types = sets.map(({ type }) => type);
  const marker = formatMarker({ owner: ownerId, namespace, types, name: dnsName });
  return {
    metadata: { labels: { [OWNER_LABEL]: ownerId }, annotations: { [MARKER_ANNOTATION]: marker } },
    spec: {
      endpoints: sets.map(({ type, ttl, values }) => ({
        dnsName,
        recordType: type,
        recordTTL: ttl,
        targets: values,
      })),
    },
  };
}

export function endpointSource(namespace: string, ownerId: string): Source<EndpointFacts> {
  return {
    name: 'dns-endpoints',
    resource: dnsEndpoints,
    namespace,
    labels: [hasLabel(OWNER_LABEL, ownerId)],
    trim(raw: DnsEndpoint) {
      const { name, uid } = identityOf(raw);
      const marker = parseMarker(annotationOf(raw, MARKER_ANNOTATION) ?? '');
      if (marker?.owner !== ownerId || marker.name === undefined) return {};
      if (name !== endpointName(ownerId, marker.name)) return {};
      const sets = itemsOf(raw.spec?.endpoints).map((endpoint) => ({
        // An endpoint for another name matches no plan, so the next pass takes it out.
        type:
          asString(endpoint.dnsName) === marker.name ? (asString(endpoint.recordType) ?? '') : '',
        ttl: asNumber(endpoint.recordTTL) ?? 0,
        values: asStrings(endpoint.targets).sort(),
      }));
      const owned = { namespace: marker.namespace, types: marker.types, sets, proof: uid };
      return { dnsName: marker.name, owned };
    },
  };
}
