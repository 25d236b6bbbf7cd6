import { formatMarker, markerPlace, nameMarkedAt } from '../marker.js';
import type { Change, Owned } from '../provider.js';
import { RECORD_TYPES, type Publication } from '../records.js';
import { CLASS, encodeEmptyRecord, encodeRecord } from './wire.js';

/** One name's part of an UPDATE. It is never split, so a name changes with its marker or not at all. */
export interface NameUpdate {
  readonly change: Change;
  /** What the zone has at the name afterwards. */
  readonly result: Owned | undefined;
  readonly prerequisites: readonly Buffer[];
  readonly deletions: readonly Buffer[];
  readonly additions: readonly Buffer[];
  readonly bytes: number;
}

/** 65,535 bytes, less a generous allowance for the header, the zone and the signature (under 700). */
export const MAX_BATCH_BYTES = 64_000;

const MARKER_TTL = 60;

export function encodeChange(change: Change, zone: string, owner: string): NameUpdate {
  const { name, before, after } = change;
  const place = markerPlace(name, zone);
  const result = after && withMarker(after, owner, nameMarkedAt(place) ? undefined : name);
  const prerequisites = [...markerGuards(place, before), ...recordGuards(change)];
  const deletions = before
    ? [...before.types.map((type) => deleteSet(name, type)), deleteSet(place, 'TXT')]
    : [];
  const additions = result
    ? [
        ...result.sets.flatMap(({ type, ttl, values }) =>
          values.map((value) => encodeRecord(name, type, ttl, value)),
        ),
        encodeRecord(place, 'TXT', MARKER_TTL, result.proof),
      ]
    : [];
  const bytes = [...prerequisites, ...deletions, ...additions].reduce(
    (sum, record) => sum + record.length,
    0,
  );
  return { change, result, prerequisites, deletions, additions, bytes };
}

function withMarker(publication: Publication, owner: string, name: string | undefined): Owned {
  const types = publication.sets.map(({ type }) => type);
  const proof = formatMarker({ owner, namespace: publication.namespace, types, name });
  return { ...publication, types, proof };
}

/** The server tests prerequisites atomically, so ownership holds however old our reading is. */
function markerGuards(place: string, before: Owned | undefined): Buffer[] {
  if (before) return [encodeRecord(place, 'TXT', 0, before.proof)];
  return [setIsAbsent(place, 'TXT'), setIsAbsent(place, 'CNAME')];
}

/** Without these prerequisites, we could take over a record that somebody has just added, or the server could ignore ours. */
function recordGuards({ name, before, after }: Change): Buffer[] {
  if (after === undefined) return [];
  if (before === undefined && after.sets[0]?.type === 'CNAME') return [setIsAbsent(name, 'ANY')];
  const isNew = (type: string): boolean => !before?.types.includes(type);
  const mustBeAbsent = after.sets.some(({ type }) => isNew(type)) ? RECORD_TYPES : ['CNAME'];
  return mustBeAbsent.filter(isNew).map((type) => setIsAbsent(name, type));
}

function setIsAbsent(name: string, type: string): Buffer {
  return encodeEmptyRecord(name, type, CLASS.NONE);
}

function deleteSet(name: string, type: string): Buffer {
  return encodeEmptyRecord(name, type, CLASS.ANY);
}
