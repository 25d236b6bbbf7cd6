/**
 * A right that Berth needs, as plain data. Helm cannot run TypeScript, so whatever depends on the
 * configuration is a reference to a setting, which `grantsOf` and the chart's `_grants.tpl` both follow.
 */
import { childOf, isArray, type Json } from '../kube/json.js';
import { events, splitApiVersion, type Resource } from '../kube/resources.js';
import { asString } from '../kube/unchecked.js';
import type { Access } from './access.js';

/** With `controllers.separate`, admission and the controllers each have a ServiceAccount. */
export type Account = 'webhook' | 'controllers' | 'both';

/** A dotted path in the configuration file. Where it meets a list, it goes on in every item. */
export interface Setting {
  readonly setting: string;
}

/** Holds if one of the settings has the value `is` or, without `is`, has any value. */
export interface Condition {
  readonly settings: readonly string[];
  readonly is?: string | boolean;
}

export interface Permission {
  readonly account: Account;
  readonly verbs: readonly string[];
  /** A setting here holds single objects, each as `{apiVersion, kind, plural?, namespace?, name}`. */
  readonly resources: readonly Resource[] | Setting;
  readonly subresource?: string;
  readonly inOwnNamespace?: boolean;
  readonly names?: readonly (string | Setting)[];
  /** With this, the write guard lets a write change no label, and only these annotations. */
  readonly annotations?: readonly (string | Setting)[];
  /** All of these must hold. */
  readonly when?: readonly Condition[];
}

/** One verb of a permission, with its settings filled in. */
export interface Grant extends Access {
  readonly account: Account;
}

export const READ = ['get', 'list', 'watch'];

/** The verbs that write, each with the operation that admission sees. */
export const WRITE_OPERATIONS = {
  create: 'CREATE',
  patch: 'UPDATE',
  update: 'UPDATE',
  delete: 'DELETE',
};

export const RECORD_EVENTS: Permission = {
  account: 'controllers',
  verbs: ['create', 'patch'],
  resources: [events],
};

export function valuesAt(config: unknown, setting: string): Json[] {
  let values = [config as Json];
  for (const key of setting.split('.'))
    values = values.flatMap((value) => {
      const child = childOf(value, key) ?? [];
      return isArray(child) ? child : [child];
    });
  return values;
}

export function grantsOf(permission: Permission, config: unknown, ownNamespace: string): Grant[] {
  const { account, verbs, resources, subresource, inOwnNamespace, names, when = [] } = permission;
  const read = (setting: string): Json[] => valuesAt(config, setting);
  const holds = ({ settings, is }: Condition): boolean =>
    settings.flatMap(read).some((value) => is === undefined || value === is);
  if (!when.every(holds)) return [];

  const namespace = inOwnNamespace ? ownNamespace : undefined;
  const objectNames = names?.flatMap((name) =>
    typeof name === 'string' ? name : read(name.setting).map(asString),
  ) ?? [undefined];
  const targets =
    'setting' in resources
      ? (read(resources.setting) as unknown as ObjectReference[]).map((object) => ({
          resource: resourceOf(object),
          namespace: object.namespace,
          name: object.name,
        }))
      : resources.flatMap((resource) => objectNames.map((name) => ({ resource, namespace, name })));
  return targets.flatMap((target) =>
    verbs.map((verb) => ({ account, verb, subresource, ...target })),
  );
}

interface ObjectReference {
  readonly apiVersion: string;
  readonly kind: string;
  readonly plural?: string | undefined;
  readonly namespace?: string | undefined;
  readonly name: string;
}

/** The chart must name the resource for RBAC with no cluster to ask, so both derive it from the kind. */
export function resourceOf({ apiVersion, kind, namespace, plural }: ObjectReference): Resource {
  return {
    ...splitApiVersion(apiVersion),
    kind,
    plural: plural ?? `${kind.toLowerCase()}s`,
    namespaced: namespace !== undefined,
  };
}
