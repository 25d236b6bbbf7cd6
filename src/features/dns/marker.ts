/**
 * The ownership marker. It is stored in users' zones, so version 1 must stay readable for ever.
 * docs/features/dns.md specifies it.
 */
import { createHash } from 'node:crypto';
import { MAX_NAME_LENGTH, MARKER_PREFIX } from './names.js';
import { RECORD_TYPES } from './records.js';

export interface Marker {
  readonly owner: string;
  readonly namespace: string;
  /** The record sets that Berth owns. Any other set at the name is somebody else's. */
  readonly types: readonly string[];
  /** Present when the marker's own DNS name is a digest, from which the name cannot be recovered. */
  readonly name?: string | undefined;
}

const PLAIN = `${MARKER_PREFIX}.`;
const WILDCARD = `${MARKER_PREFIX}-wildcard.`;
const DIGEST_LENGTH = 32;

/** The longest zone with room for a marker that is named by digest. */
export const MAX_ZONE_LENGTH = MAX_NAME_LENGTH - `${MARKER_PREFIX}-.`.length - DIGEST_LENGTH;

export function formatMarker({ owner, namespace, types, name }: Marker): string {
  const text = `heritage=berth,version=1,owner=${owner},namespace=${namespace},types=${types.join('+')}`;
  return name === undefined ? text : `${text},name=${name}`;
}

/** Undefined for other text, and for a marker that only a later Berth can be trusted with. */
export function parseMarker(text: string): Marker | undefined {
  if (!text.startsWith('heritage=berth,')) return undefined;
  const fields = new Map(text.split(',').map((field) => field.split('=', 2) as [string, string]));
  const owner = fields.get('owner');
  const namespace = fields.get('namespace');
  const types = fields.get('types')?.split('+');
  if (fields.get('version') !== '1' || !owner || !namespace) return undefined;
  if (!types?.every((type) => RECORD_TYPES.includes(type))) return undefined;
  return { owner, namespace, types, name: fields.get('name') };
}

/** Where the TXT record for `name` lies: below the name if that fits, else below the zone's apex. */
export function markerPlace(name: string, zone: string): string {
  const below = name.startsWith('*.') ? WILDCARD + name.slice(2) : PLAIN + name;
  if (below.length <= MAX_NAME_LENGTH) return below;
  const digest = createHash('sha256').update(name).digest('hex').slice(0, DIGEST_LENGTH);
  return `${MARKER_PREFIX}-${digest}.${zone}`;
}

/** The reverse of `markerPlace`, which a digest does not have. */
export function nameMarkedAt(place: string): string | undefined {
  if (place.startsWith(PLAIN)) return place.slice(PLAIN.length);
  return place.startsWith(WILDCARD) ? `*.${place.slice(WILDCARD.length)}` : undefined;
}
