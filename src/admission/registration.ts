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

/** Whether a registered entry is one of the rule's, whatever path it calls. */
export function isEntryOf({ entries }: AdmissionRule, registeredName: string): boolean {
  const name = registeredName.replace(new RegExp(`^${AUDIT_TWIN.prefix}|-\\d+(?=\\.)`, 'g'), '');
  return entries.some((entry) => entryName(entry) === name);
}
