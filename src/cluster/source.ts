import { valueAt } from '../kube/json.js';
import { matchesLabels, type LabelSelector } from '../kube/label-selector.js';
import type { Key } from '../kube/metadata.js';
import type { KubeObject } from '../kube/objects.js';
import type { Resource } from '../kube/resources.js';
import { asString } from '../kube/unchecked.js';

export interface FieldRequirement {
  /** A field that the API server can select on, such as `spec.nodeName`. */
  readonly field: string;
  /** An absent field counts as the empty string. */
  readonly value: string;
  readonly negated?: boolean;
}

/** Which objects to read. */
export interface Query {
  readonly resource: Resource;
  /** All namespaces when absent. */
  readonly namespace?: string | undefined;
  readonly labels?: LabelSelector;
  readonly fields?: readonly FieldRequirement[];
  /** Lists and watches ask for `metadata` alone, which costs a tenth as much. */
  readonly metadataOnly?: boolean;
}

/** A query, and the part of each object worth keeping. Users of one Source object share one cache. */
export interface Source<T> extends Query {
  /** It labels the cache in logs and metrics, so it comes from a fixed set and names no namespace. */
  readonly name: string;
  /** `/readyz` waits for this cache. Never set it for an optional feature. */
  readonly gatesReadiness?: boolean;
  /**
   * Must not throw, and must return plain data (no Map, Set or Date). An update that trims to an
   * equal value is not a change, so leaving a field out also leaves out its churn.
   */
  trim(raw: KubeObject): T;
}

/** Reads the cluster on behalf of one request. Undefined means absent, and a throw means unknown. */
export interface Reader {
  /**
   * Caches lag, so a live reader confirms with the API server when `confirmIf` says so: by default,
   * on a miss. What it has confirmed once it remembers, so a request sees one version of an object.
   */
  get<T>(
    source: Source<T>,
    key: Key,
    confirmIf?: (cached: T | undefined) => boolean,
  ): Promise<T | undefined>;
  /** The same array until something in it changes, so that derived data can be memoised. */
  list<T>(source: Source<T>): Promise<readonly T[]>;
  /**
   * What a healthy cache holds now, with no lookup and no wait, for facts that only draw a warning.
   * Undefined proves nothing.
   */
  cached?<T>(source: Source<T>, key: Key): T | undefined;
  /** The same request's reader, drawing on one feature's budget of lookups. */
  forFeature?(feature: string): Reader;
}

/** Looks in whatever cache happens to be running. Undefined proves nothing. */
export type Peek = <T>(source: Source<T>, key: Key) => Promise<T | undefined>;

export interface ReaderOptions {
  /** The namespace of the request. Namespaces take turns at lookups. */
  readonly namespace?: string;
  /** How long from now its lookups may take. */
  readonly timeoutMs?: number;
}

export interface Cluster {
  /** A reader for a request that arrives now. */
  reader(options?: ReaderOptions): Reader;
}

/** A reader that confirms every `get` with the API server. */
export function confirming(reader: Reader): Reader {
  return {
    get: (source, key) => reader.get(source, key, () => true),
    list: (source) => reader.list(source),
    cached: (source, key) => reader.cached?.(source, key),
  };
}

/** Applies a query's filters as the API server would. */
export function selects(query: Query, raw: KubeObject): boolean {
  return (
    (query.namespace === undefined || query.namespace === asString(raw.metadata?.namespace)) &&
    matchesLabels(query.labels ?? [], raw.metadata?.labels) &&
    (query.fields ?? []).every(
      ({ field, value, negated = false }) => (fieldText(raw, field) === value) !== negated,
    )
  );
}

function fieldText(raw: KubeObject, field: string): string {
  const value = valueAt(raw, ...field.split('.')) ?? '';
  return typeof value === 'object' ? '' : String(value);
}

/** The query for a single object. RBAC by `resourceNames` allows a watch only in this form. */
export function queryFor(resource: Resource, key: Key): Query {
  return {
    resource,
    namespace: key.namespace,
    fields: [{ field: 'metadata.name', value: key.name }],
  };
}
