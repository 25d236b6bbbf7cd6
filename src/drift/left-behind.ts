/** What a configuration on trial would stop looking after. Nothing would take the keys off it then. */
import type { Drift } from '../admission/engine.js';
import type { Config } from '../config/schema.js';
import { reasons } from '../features/slice/reasons.js';
import { sliceRule } from '../features/slice/rule.js';
import type { Inspection } from '../installation/inspection.js';
import type { ScannedObject, ScannedOwner } from './scan.js';

export function withLeftBehind(
  { configuration, config, cluster }: Inspection,
  owners: readonly ScannedOwner[],
): ScannedOwner[] {
  const installed = cluster?.installation.configuration;
  const present = installed instanceof Error ? undefined : installed?.config;
  return owners.map((owner) => {
    const cause = configuration === 'given' ? whyIgnored(config, owner.namespace) : undefined;
    // What Berth ignores already is another's, such as that of KubeSlice's own webhook.
    if (cause === undefined || (present && whyIgnored(present, owner.namespace))) return owner;
    const marked = (object: ScannedObject): ScannedObject =>
      object.carries === undefined || object.terminating
        ? object
        : { ...object, findings: [...object.findings, leftBehind(object.carries, cause)] };
    const template = owner.template && { template: marked(owner.template) };
    return { ...owner, ...template, pods: owner.pods.map(marked) };
  });
}

function whyIgnored({ slice, excludeNamespaces }: Config, namespace: string): string | undefined {
  if (!slice.enabled) return 'turns the slice feature off';
  return excludeNamespaces.includes(namespace) ? 'excludes its namespace' : undefined;
}

function leftBehind(slice: string, cause: string): Drift {
  return {
    feature: sliceRule.feature,
    reason: reasons['slice-left-behind'],
    detail: `Would be left behind on slice ${slice}, because this configuration ${cause}.`,
    fix: 'manual',
    audited: false,
  };
}
