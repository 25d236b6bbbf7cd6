/** What `drift` and `repair` look at. */
import { loadMesh } from '../drift/findings.js';
import {
  assertNamespacesAreKnown,
  objectsOf,
  scanNamespace,
  type ScannedOwner,
} from '../drift/scan.js';
import type { Inspection, InspectionFlags } from '../installation/inspection.js';
import { matchesLabels, type LabelSelector } from '../kube/label-selector.js';
import type { Owner } from '../kube/metadata.js';
import { namespaces, scaleOf } from '../kube/resources.js';
import { asStringMap } from '../kube/unchecked.js';
import { isSpellingOf, podKindOf } from '../kube/workloads.js';
import { InputError } from '../runtime/errors.js';
import { notify, showProgress } from './terminal.js';

export interface ScanFlags extends Omit<InspectionFlags, 'namespace'> {
  readonly namespace?: readonly string[];
  readonly selector?: LabelSelector;
}

/** In files, an object that names no namespace is taken to be in the first. */
export function sourcesOf(flags: ScanFlags): InspectionFlags {
  return { ...flags, namespace: flags.namespace?.[0] };
}

export function scopeText(inspection: Inspection, flags: ScanFlags): string {
  const { namespace: names = [inspection.namespace], allNamespaces } = flags;
  if (allNamespaces) return 'all namespaces';
  return `${names.length > 1 ? 'namespaces' : 'namespace'} ${names.join(', ')}`;
}

/** Scans what the command line names, and shows progress. `checked` counts the pods and workloads. */
export async function scan(
  inspection: Inspection,
  objects: readonly string[],
  { namespace: names = [], allNamespaces, selector = [] }: ScanFlags,
): Promise<{ owners: ScannedOwner[]; checked: number }> {
  if ((allNamespaces || names.length > 1) && objects.length > 0)
    throw new InputError(
      `an object is named within one namespace, so use ${allNamespaces ? '-n in place of -A' : 'one -n'}`,
    );
  const references = parseObjectNames(objects);
  const all = await scanEach(inspection, names, allNamespaces).finally(() => showProgress(''));
  await assertNamespacesAreKnown(inspection, all);
  if ((await loadMesh(inspection)).injectors === undefined)
    notify(
      "you may not list MutatingWebhookConfigurations, so the mesh's injector was not checked",
    );
  const named = new Set(references.flatMap((each) => ownersNamed(each, all, inspection.namespace)));
  const owners = all.filter(
    (owner) => (named.size === 0 || named.has(owner)) && isSelected(owner, selector),
  );
  if (selector.length > 0 && owners.length === 0)
    throw new InputError('-l selects no workload and no pod');
  return { owners, checked: owners.reduce((sum, owner) => sum + objectsOf(owner).length, 0) };
}

async function scanEach(
  inspection: Inspection,
  names: readonly string[],
  allNamespaces = false,
): Promise<ScannedOwner[]> {
  let read = 0;
  const onProgress = (count: number): void =>
    showProgress(`Reading pods and workloads: ${(read += count)} checked`);
  if (names.length === 0)
    return scanNamespace(inspection, allNamespaces ? undefined : inspection.namespace, onProgress);
  const found: ScannedOwner[][] = [];
  for (const name of names) {
    const owners = await scanNamespace(inspection, name, onProgress);
    // A mistyped namespace must not pass for a healthy one.
    if (owners.length === 0 && !(await inspection.inventory.find(namespaces, { name })))
      throw new InputError(`there is no namespace "${name}"`);
    found.push(owners);
  }
  return found.flat();
}

interface Reference {
  readonly kind: string;
  readonly name: string;
}

/** kubectl's two forms: `deploy/a pod/b`, and `deploy a b`. */
export function parseObjectNames(words: readonly string[], hint = ''): Reference[] {
  const [first = '', ...rest] = words;
  const pairs =
    first.includes('/') || rest.length === 0 ? words : rest.map((name) => `${first}/${name}`);
  return pairs.map((pair) => {
    const [, kind, name] = /^([^/]+)\/([^/]+)$/.exec(pair) ?? [];
    if (kind !== undefined && name !== undefined) return { kind, name };
    throw new InputError(`"${pair}" is not KIND/NAME, such as deploy/web${hint}`);
  });
}

function ownersNamed(
  { kind, name }: Reference,
  all: readonly ScannedOwner[],
  namespace: string,
): ScannedOwner[] {
  const found = all.filter(({ owner }) => owner.name === name && isKindOf(owner, kind));
  if (found.length > 0) return found;
  const isPod = isKindOf({ apiVersion: 'v1', kind: 'Pod' }, kind);
  const holder = all.find(({ pods }) => isPod && pods.some((pod) => pod.name === name))?.owner;
  throw new InputError(
    holder
      ? `pod/${name} belongs to ${holder.kind.toLowerCase()}/${holder.name}, so name that`
      : `namespace ${namespace} has no ${kind}/${name} that owns a running pod or a template`,
  );
}

function isKindOf(owner: Pick<Owner, 'apiVersion' | 'kind'>, spelling: string): boolean {
  const resource = scaleOf(owner.apiVersion, owner.kind);
  const kind = podKindOf({ ...owner }) ?? (resource && { resource });
  return kind !== undefined && isSpellingOf(kind, spelling);
}

/** A workload counts as having its template's labels too, since many have none of their own. */
function isSelected({ workload, template, pods }: ScannedOwner, selector: LabelSelector): boolean {
  const own = asStringMap(workload?.metadata?.labels);
  return (template ? [template] : pods).every(({ labels }) =>
    matchesLabels(selector, { ...labels, ...own }),
  );
}
