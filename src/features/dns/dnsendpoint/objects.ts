import { createHash } from 'node:crypto';
import type { Source } from '../../../cluster/source.js';
import { arrayAt, numberAt, stringAt, stringsAt, type JsonObject } from '../../../kube/json.js';
import { hasLabel } from '../../../kube/label-selector.js';
import { annotationOf, identityOf } from '../../../kube/metadata.js';
import { namespacedResource } from '../../../kube/resources.js';
import { formatMarker, parseMarker } from '../marker.js';
import type { Owned } from '../provider.js';
import type { Publication } from '../records.js';

export const dnsEndpoints = namespacedResource(
  'externaldns.k8s.io/v1alpha1',
  'DNSEndpoint',
  'dnsendpoints',
);

const OWNER_LABEL = 'berth.dev/dns-owner';
const MARKER_ANNOTATION = 'berth.dev/dns-marker';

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
    trim(raw) {
      const { name, uid } = identityOf(raw);
      const marker = parseMarker(annotationOf(raw, MARKER_ANNOTATION) ?? '');
      if (marker?.owner !== ownerId || marker.name === undefined) return {};
      if (name !== endpointName(ownerId, marker.name)) return {};
      const sets = arrayAt(raw, 'spec', 'endpoints').map((endpoint) => ({
        // An endpoint for another name matches no plan, so the next pass takes it out.
        type:
          stringAt(endpoint, 'dnsName') === marker.name
            ? (stringAt(endpoint, 'recordType') ?? '')
            : '',
        ttl: numberAt(endpoint, 'recordTTL') ?? 0,
        values: stringsAt(endpoint, 'targets').sort(),
      }));
      const owned = { namespace: marker.namespace, types: marker.types, sets, proof: uid };
      return { dnsName: marker.name, owned };
    },
  };
}
