/** Which webhook entries a rule comes to. `npm run generate` gives the chart the same pieces. */
import type { LabelRequirement } from '../kube/label-selector.js';
import { entryName, MODE_LABEL, type AdmissionRule, type WebhookEntry } from './rule.js';

/** Each entry holds the CA and is tested against every write, so further values share the general one. */
export const MAX_VALUE_ENTRIES = 32;

/**
 * Audit mode changes nothing, and so must block nothing. An entry that fails closed therefore leaves
 * audited namespaces to a twin that fails open.
 */
export const AUDIT_TWIN = {
  prefix: 'audit-',
  audited: { key: MODE_LABEL, operator: 'In', values: ['audit'] },
  enforced: { key: MODE_LABEL, operator: 'NotIn', values: ['audit'] },
} as const satisfies Record<string, string | LabelRequirement>;

/**
 * Where the late features fail open and have the same settings in the chart, a namespace that uses all
 * of them gets this entry in place of theirs, which saves its pods a call and a condition.
 */
export const JOINT_ENTRY = { name: 'late-features', route: '/mutate/late-features' } as const;

/** What the entries depend on, besides the rule. */
export interface RegistrationSettings {
  readonly hasPolicy: boolean;
  /** How many values of the opt-in label the configuration names. */
  readonly values: number;
  failsClosed(name: string): boolean;
}

export function entryNamesOf(rule: AdmissionRule, settings: RegistrationSettings): string[] {
  const { hasPolicy, values } = settings;
  const copiesOf = ({ name, forEachValue }: WebhookEntry): { name: string }[] =>
    Array.from({ length: forEachValue ? Math.min(values, MAX_VALUE_ENTRIES) : 0 }, (_, index) => ({
      name: `${name}-${index}`,
    }));
  const names = rule.entries
    .filter(({ withPolicy = hasPolicy }) => withPolicy === hasPolicy)
    .flatMap((entry) => [entry, ...copiesOf(entry)])
    .map(entryName);
  const twins = names.filter((name) => settings.failsClosed(name));
  return [...names, ...twins.map((name) => AUDIT_TWIN.prefix + name)];
}

function isJointEntry(registeredName: string): boolean {
  return registeredName === entryName(JOINT_ENTRY);
}

/** Whether a registered entry runs the rule's feature, whatever path it calls. */
export function isEntryOf({ entries, late }: AdmissionRule, registeredName: string): boolean {
  if (isJointEntry(registeredName)) return late === true;
  const name = registeredName.replace(new RegExp(`^${AUDIT_TWIN.prefix}|-\\d+(?=\\.)`, 'g'), '');
  return entries.some((entry) => entryName(entry) === name);
}

/** The route that a registered entry calls. Undefined if the entry is none of these rules'. */
export function routeOf(
  rules: readonly AdmissionRule[],
  registeredName: string,
): string | undefined {
  if (isJointEntry(registeredName)) return JOINT_ENTRY.route;
  return rules.find((rule) => isEntryOf(rule, registeredName))?.routes[0];
}
