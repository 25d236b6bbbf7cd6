/** external-dns's annotations. Each one is obeyed or draws a warning, and the manual's table is generated from the one here. */

import { parseDuration } from '../../../kube/duration.js';
import type { StringMap } from '../../../kube/json.js';
import type { KubeObject } from '../../../kube/objects.js';
import { asStringMap } from '../../../kube/unchecked.js';
import type { Problem } from '../problems.js';
import { reasons } from '../reasons.js';
import { addressTarget, hostTarget, type RecordTarget } from '../records.js';
import { EXTERNAL_ANNOTATION, INTERNAL_ANNOTATION } from './annotations.js';
import { quote } from './vetting.js';

/** The current prefix, which wins, and the one that external-dns used before v0.22. */
const PREFIXES = ['external-dns.kubernetes.io/', 'external-dns.alpha.kubernetes.io/'];
/** Prefixes that were probably meant as external-dns's or as kops's, in any case or version. */
const LOOKALIKE = /^[^/]*external[-_.]?dns|^dns\.([^./]+\.)?(kubernetes|k8s)\.io\//i;
const MAX_TTL = 2 ** 31 - 1;
/** Each of an object's names gets every target, so a tenant must not be able to list thousands. */
const MAX_TARGETS = 100;

/** What carries the annotations. `Service` is any but a NodePort. */
export type Carrier = 'Ingress' | 'route' | 'Service' | 'NodePort' | 'Pod' | 'Gateway' | 'Node';

/** What an object's annotations tell Berth to do. */
export interface Directives {
  readonly ttl?: number;
  /** They replace the object's own addresses. An empty list holds its names as they are. */
  readonly targets?: readonly RecordTarget[];
  readonly side?: 'external' | 'internal';
  /** A sentence on why the object must publish nothing. */
  readonly withheldBecause?: string;
  /** An annotation that decides the addresses is invalid. */
  readonly isHeld?: boolean;
  /** The object is another controller's, so its other annotations are not meant for Berth. */
  readonly isForeign?: boolean;
  readonly warnings: readonly Problem[];
}

/** `written` is the key and the quoted value, for messages. */
type Reading = (value: string, written: string) => Partial<Directives>;

interface Annotation {
  /** Where it is obeyed. Anywhere else it draws a warning. */
  readonly on: readonly Carrier[];
  /** For the manual, and for the warning if it is obeyed nowhere. */
  readonly meaning: string;
  readonly read?: Reading;
  /** The values with which a cloud's DNS would not answer with the object's address. */
  readonly hides?: RegExp;
}

const PUBLISHERS: readonly Carrier[] = ['Ingress', 'route', 'Service', 'NodePort', 'Pod'];
const NAMED_BY_ANNOTATION: readonly Carrier[] = ['Service', 'NodePort', 'Pod'];
const HELD =
  'Until that is corrected, the names keep the records that they have and get no others.';
const HOSTNAME_SOURCE = '`annotation-only` publishes nothing. `defined-hosts-only` is the default.';
const hiding = (value: string, hides: RegExp): Annotation => ({
  on: [],
  meaning: `With the \`dnsendpoint\` provider, \`${value}\` publishes nothing.`,
  hides,
});

export const ANNOTATIONS: ReadonlyMap<string, Annotation> = new Map(
  Object.entries<Annotation>({
    controller: {
      on: PUBLISHERS,
      meaning: 'Any value but `dns-controller` makes Berth leave the object alone.',
      read: (value, written) =>
        value === 'dns-controller'
          ? {}
          : { isForeign: true, withheldBecause: `${written} gives it to another controller.` },
    },
    target: {
      on: [...PUBLISHERS, 'Gateway'],
      meaning: `Up to ${MAX_TARGETS} addresses, or one host name, in place of the object's own. A route's wins over its Gateway's.`,
      read: readTargets,
    },
    ttl: { on: PUBLISHERS, meaning: 'Seconds, or a duration such as `5m`.', read: readTtl },
    access: {
      on: ['NodePort'],
      meaning:
        "`public` takes the nodes' `ExternalIP` addresses, and `private` their `InternalIP`.",
      read: oneOf({ public: () => ({ side: 'external' }), private: () => ({ side: 'internal' }) }),
    },
    'ingress-hostname-source': {
      on: ['Ingress'],
      meaning: HOSTNAME_SOURCE,
      read: readHostnameSource,
    },
    'gateway-hostname-source': {
      on: ['route'],
      meaning: HOSTNAME_SOURCE,
      read: readHostnameSource,
    },
    // Reading these two would take over names that an external-dns beside Berth still publishes.
    hostname: { on: [], meaning: `Put the names in the spec, or in \`${EXTERNAL_ANNOTATION}\`.` },
    'internal-hostname': { on: [], meaning: `The nearest is \`${INTERNAL_ANNOTATION}\`.` },
    'endpoints-type': { on: [], meaning: 'Headless Services are not published.' },
    ingress: { on: [], meaning: "Give the Ingress's address in `target`." },
    'record-type': { on: [], meaning: 'PTR records are not published.' },
    alias: { on: [], meaning: 'A host name always gives a CNAME.' },
    'set-identifier': { on: [], meaning: 'A name has one set of records, with no routing policy.' },
    'cloudflare-proxied': hiding('true', /^(1|t|true)$/i),
    'aws-weight': hiding('0', /^0+$/),
    'aws-failover': hiding('SECONDARY', /^secondary$/i),
  }),
);

/** With kops's, and any that look like either. Undefined if the object has none. */
export function externalDnsAnnotations(object: KubeObject): StringMap | undefined {
  const annotations = asStringMap(object.metadata?.annotations, (key) => LOOKALIKE.test(key));
  return Object.keys(annotations).length > 0 ? annotations : undefined;
}

/** `feedsCloud`: the records go to external-dns, where a provider's annotations would have had their effect. */
export function directivesOf(
  annotations: StringMap | undefined,
  carrier: Carrier,
  feedsCloud: boolean,
): Directives {
  const parts = Object.entries(annotations ?? {}).map(([key, value]): Partial<Directives> => {
    const prefix = prefixOf(key);
    if (prefix === undefined) return readOtherKey(key, carrier);
    const name = key.slice(prefix.length);
    const newer = annotations?.[`${PREFIXES[0]}${name}`];
    if (newer && newer !== value) return ignored(key, `${PREFIXES[0]}${name} has another value.`);
    return readOne({ key, name, value: value.trim() }, carrier, feedsCloud);
  });
  const foreign = parts.find(({ isForeign }) => isForeign);
  if (foreign) return { ...foreign, warnings: [] };
  const directives: Directives = { warnings: [] };
  for (const part of parts) Object.assign(directives, part);
  const held = directives.isHeld ? { targets: [] } : {};
  return { ...directives, ...held, warnings: parts.flatMap(({ warnings = [] }) => warnings) };
}

function prefixOf(key: string): string | undefined {
  return PREFIXES.find((prefix) => key.startsWith(prefix));
}

function readOtherKey(key: string, carrier: Carrier): Partial<Directives> {
  if (key === EXTERNAL_ANNOTATION || key === INTERNAL_ANNOTATION)
    return NAMED_BY_ANNOTATION.includes(carrier) ? {} : misplaced(key, NAMED_BY_ANNOTATION);
  if (!LOOKALIKE.test(key)) return {};
  const known = `${EXTERNAL_ANNOTATION}, /internal, and the prefixes ${PREFIXES.join(' and ')}`;
  return ignored(key, `Berth reads only ${known}, in lower case.`);
}

function misplaced(key: string, on: readonly Carrier[]): Partial<Directives> {
  return ignored(key, `Berth reads it only on these: ${carriersText(on)}.`);
}

function readOne(
  { key, name, value }: { key: string; name: string; value: string },
  carrier: Carrier,
  feedsCloud: boolean,
): Partial<Directives> {
  const annotation = ANNOTATIONS.get(name);
  if (annotation === undefined) return ignored(key, "It is a provider's own, or is misspelt.");
  const { on, meaning, read, hides } = annotation;
  const written = `${key}: ${quote(value)}`;
  if (read && on.includes(carrier)) return read(value, written);
  if (read) return misplaced(key, on);
  if (hides === undefined) return ignored(key, meaning.replaceAll('`', ''));
  if (!feedsCloud || !hides.test(value) || !PUBLISHERS.includes(carrier))
    return ignored(key, "Berth does not pass on a provider's settings.");
  return withheld(`Berth cannot pass on ${written}, which hides the address`);
}

export function carriersText(carriers: readonly Carrier[]): string {
  const isCovered = (each: Carrier): boolean => each === 'NodePort' && carriers.includes('Service');
  return carriers.filter((each) => !isCovered(each)).join(', ');
}

function ignored(key: string, why: string): Partial<Directives> {
  const detail = `The annotation ${key} is ignored. ${why}`;
  return { warnings: [{ reason: reasons['dns-annotation-ignored'], detail }] };
}

/** To carry on without the annotation would publish what it may have been meant to hide. */
function withheld(why: string): Partial<Directives> {
  const detail = `${why}, so nothing is published.`;
  return { withheldBecause: detail, warnings: [{ reason: reasons['dns-withheld'], detail }] };
}

/** An empty value counts as absent, as templates leave many of those. */
function oneOf(choices: Readonly<Record<string, Reading>>): Reading {
  return (value, written) => {
    if (value === '') return {};
    const [, read] = Object.entries(choices).find(([each]) => each === value.toLowerCase()) ?? [];
    if (read) return read(value, written);
    const detail = `${written} is neither ${Object.keys(choices).join(' nor ')}. ${HELD}`;
    return { isHeld: true, warnings: [{ reason: reasons['dns-withheld'], detail }] };
  };
}

function readHostnameSource(value: string, written: string): Partial<Directives> {
  return oneOf({
    'defined-hosts-only': () => ({}),
    'annotation-only': () => ({ withheldBecause: `${written} leaves out the hosts in its spec.` }),
  })(value, written);
}

/** Whole seconds, or a Go duration with any fraction cut off. */
export function parseTtl(text: string): number | undefined {
  const seconds = /^\d+$/.test(text) ? Number(text) : Math.floor((parseDuration(text) ?? 0) / 1000);
  return seconds >= 1 && seconds <= MAX_TTL ? seconds : undefined;
}

function readTtl(value: string): Partial<Directives> {
  if (value === '') return {};
  const ttl = parseTtl(value);
  if (ttl !== undefined) return { ttl };
  const detail = `${quote(value)} is not a TTL.`;
  return { warnings: [{ reason: reasons['dns-ttl-invalid'], detail }] };
}

/** Whatever is wrong with the list, the object's own addresses stay unpublished. */
function readTargets(value: string): Partial<Directives> {
  const pieces = [...new Set(value.split(',').flatMap((piece) => piece.trim() || []))];
  if (pieces.length === 0) return {};
  const targets: RecordTarget[] = [];
  const flaws = new Map<string, string>();
  for (const piece of pieces.slice(0, MAX_TARGETS)) {
    // A top-level domain is never a number, so 192.0.2.999 is a mistyped address.
    const target =
      addressTarget(piece) ?? (/(^|\.)\d+\.?$/.test(piece) ? undefined : hostTarget(piece));
    const isSecondHost = target?.type === 'CNAME' && targets.some(({ type }) => type === 'CNAME');
    if (target === undefined) flaws.set(piece, 'is not a valid address or host name');
    else if (isSecondHost) flaws.set(piece, 'is a second host name, and a CNAME has only one');
    else targets.push(target);
  }
  const surplus = pieces[MAX_TARGETS];
  if (surplus) flaws.set(surplus, `and the rest are past the limit of ${MAX_TARGETS}`);
  const warnings = [...flaws].map(([piece, flaw]) => ({
    reason: reasons['dns-target-invalid'],
    detail: `In the target annotation, ${quote(piece)} ${flaw}.${targets.length > 0 ? '' : ` ${HELD}`}`,
  }));
  return { targets, warnings };
}
