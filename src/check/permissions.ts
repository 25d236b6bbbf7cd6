/** Whether Berth's accounts may do what Berth needs, and write no more than that. */
import type * as api from '@kubernetes/client-node';
import { configurationNamesOf } from '../certs/settings.js';
import { isAllowed, type Access } from '../cluster/access.js';
import { listAll } from '../cluster/inventory.js';
import { grantsOf, WRITE_OPERATIONS, type Grant } from '../cluster/permission.js';
import { withNames } from '../config/names.js';
import { OUR_LABELS } from '../installation/find.js';
import { allPermissions, GUARD_MARKER } from '../installation/permissions.js';
import { hasLabel } from '../kube/label-selector.js';
import { identityOf } from '../kube/metadata.js';
import { validatingPolicies, validatingPolicyBindings } from '../kube/resources.js';
import { asString, asStrings, itemsOf, type Unchecked } from '../kube/unchecked.js';
import { templateOf } from '../kube/workloads.js';
import { summarise } from '../runtime/summarise.js';
import { listDeployments } from './replicas.js';
import { failed, ok, REAPPLY, warning, type CheckContext, type Result } from './result.js';

type Policy = Unchecked<api.V1ValidatingAdmissionPolicy>;
type Binding = Unchecked<api.V1ValidatingAdmissionPolicyBinding>;

/** A grant, and the name of the ServiceAccount that should have it. */
type RequiredGrant = Grant & { readonly holder: string };

export async function checkPermissions(context: CheckContext): Promise<Result> {
  const needs = new Map((await readRequiredGrants(context)).map((need) => [refusalOf(need), need]));
  const answers = await Promise.all(
    [...needs.values()].map((need) => accountMay(context, need.holder, need)),
  );
  const refused = [...needs.keys()].filter((_text, index) => !answers[index]);
  return refused.length === 0
    ? ok("Berth's accounts may do what the enabled features need.")
    : failed(
        `RBAC refuses Berth: ${summarise(refused)}.`,
        `A role or its binding is missing. ${REAPPLY}`,
      );
}

/** Each resource that Berth may write needs a policy that denies, and that applies to the writer. */
export async function checkWriteGuard(context: CheckContext): Promise<Result> {
  const writes = (await readRequiredGrants(context)).filter(({ verb }) => verb in WRITE_OPERATIONS);
  const policies = await listEnforcedGuards(context);
  const unguarded = new Set<string>();
  for (const holder of new Set(writes.map((write) => write.holder))) {
    const username = JSON.stringify(usernameOf(context, holder));
    const conditionOf = ({ spec }: Policy): string =>
      asString(itemsOf(spec?.matchConditions)[0]?.expression) ?? '';
    const byMarker = policies.filter((each) => conditionOf(each).includes('authorizer'));
    const applying = [
      ...policies.filter((each) => conditionOf(each).includes(username)),
      ...(byMarker.length > 0 && (await hasMarker(context, holder)) ? byMarker : []),
    ];
    const guarded = applying
      .flatMap(({ spec }) => itemsOf(spec?.matchConstraints?.resourceRules))
      .flatMap(({ resources }) => asStrings(resources));
    for (const write of writes)
      if (write.holder === holder && !guarded.includes(pathOf(write))) unguarded.add(pathOf(write));
  }
  return unguarded.size === 0
    ? ok("Policies hold Berth's accounts to what Berth writes.")
    : warning(
        `No policy limits what Berth's accounts may write in ${summarise([...unguarded])}.`,
        'Run helm upgrade with --set writeGuard.enabled=true. See docs/operating/security.md#the-write-guard.',
      );
}

async function readRequiredGrants(context: CheckContext): Promise<RequiredGrant[]> {
  const { config, release } = context.installed();
  const specs = (await listDeployments(context)).map((each) => templateOf(each)?.spec);
  const [webhook = release.name, controllers = webhook] = specs.map((spec) =>
    asString(spec?.serviceAccountName),
  );
  const holders = { webhook: [webhook], controllers: [controllers], both: [webhook, controllers] };
  const variables = itemsOf(itemsOf(specs[0]?.containers)[0]?.env).map(
    ({ name, value }) => [asString(name) ?? '', asString(value)] as const,
  );
  const named = withNames(config, Object.fromEntries(variables));
  const [, lateWebhookName] = configurationNamesOf(named.certs);
  const settings = { ...named, certs: { ...named.certs, lateWebhookName } };
  return allPermissions()
    .flatMap((permission) => grantsOf(permission, settings, release.namespace))
    .flatMap((grant) => holders[grant.account].map((holder) => ({ ...grant, holder })));
}

async function listEnforcedGuards({ inventory }: CheckContext): Promise<Policy[]> {
  const labels = [...OUR_LABELS, hasLabel('app.kubernetes.io/component', 'write-guard')];
  const [policies, bindings]: [Policy[], Binding[]] = await Promise.all([
    listAll(inventory, { resource: validatingPolicies, labels }),
    listAll(inventory, { resource: validatingPolicyBindings, labels }),
  ]);
  const enforced = bindings
    .filter(({ spec }) => asStrings(spec?.validationActions).includes('Deny'))
    .map(({ spec }) => asString(spec?.policyName));
  return policies.filter((policy) => enforced.includes(identityOf(policy).name));
}

async function hasMarker(context: CheckContext, account: string): Promise<boolean> {
  const { resource, verb, oppositeVerb } = GUARD_MARKER;
  return (
    (await accountMay(context, account, { resource, verb })) &&
    !(await accountMay(context, account, { resource, verb: oppositeVerb }))
  );
}

function accountMay(context: CheckContext, account: string, access: Access): Promise<boolean> {
  const { namespace } = context.installed().release;
  return isAllowed(context.transport, access, {
    user: usernameOf(context, account),
    groups: [
      'system:authenticated',
      'system:serviceaccounts',
      `system:serviceaccounts:${namespace}`,
    ],
  });
}

function usernameOf({ installed }: CheckContext, account: string): string {
  return `system:serviceaccount:${installed().release.namespace}:${account}`;
}

function pathOf({ resource, subresource }: Grant): string {
  return subresource ? `${resource.plural}/${subresource}` : resource.plural;
}

function refusalOf(need: RequiredGrant): string {
  const { holder, verb, resource, subresource, name, namespace } = need;
  const kind = [resource.plural, resource.group].filter(Boolean).join('.');
  const what = subresource ? `${kind}/${subresource}` : kind;
  const where = namespace && `in ${namespace}`;
  return [holder, 'may not', verb, what, name, where].filter(Boolean).join(' ');
}
