/** What `drift` and `repair` look at. */
import { InvalidArgumentError, type Command } from 'commander';
import { loadMesh } from '../drift/findings.js';
import {
  assertNamespacesAreKnown,
  objectsOf,
  scanNamespace,
  type ScannedOwner,
} from '../drift/scan.js';
import type { Inspection, InspectionFlags } from '../installation/inspection.js';
import { matchesLabels, parseLabelSelector, type LabelSelector } from '../kube/label-selector.js';
import type { Owner } from '../kube/metadata.js';
import { namespaces, scaleOf } from '../kube/resources.js';
import { asStringMap } from '../kube/unchecked.js';
import { isSpellingOf, podKindOf } from '../kube/workloads.js';
import { InputError } from '../runtime/errors.js';
import { notify, showProgress } from './terminal.js';

export interface ScanFlags extends InspectionFlags {
  readonly selector?: LabelSelector;
}

export function addScanOptions(command: Command): Command {
  return command
    .argument('[object...]', 'only these owners, as KIND/NAME or KIND NAME')
    .option('-l, --selector <selector>', 'only the owners whose labels match', parseSelector);
}

function parseSelector(text: string): LabelSelector {
  const selector = parseLabelSelector(text);
  if (selector) return selector;
  throw new InvalidArgumentError('It must be a label selector, such as app=web or tier!=db.');
}

/** Scans what the command line names, and shows progress. `checked` counts the pods and workloads. */
export async function scan(
  inspection: Inspection,
  objects: readonly string[],
  { namespace: name, allNamespaces, selector = [] }: ScanFlags,
): Promise<{ owners: ScannedOwner[]; checked: number }> {
  if (allNamespaces && objects.length > 0)
    throw new InputError('an object is named within one namespace, so use -n in place of -A');
  const references = parseObjectNames(objects);
  let read = 0;
  const all = await scanNamespace(
    inspection,
    allNamespaces ? undefined : inspection.namespace,
    (count) => showProgress(`Reading pods and workloads: ${(read += count)} checked`),
  ).finally(() => showProgress(''));
  // A mistyped namespace, name or label must not pass for a healthy one.
  if (name && read === 0 && !(await inspection.inventory.find(namespaces, { name })))
    throw new InputError(`there is no namespace "${name}"`);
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
