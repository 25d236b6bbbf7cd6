/** Checks of the objects that make the API server call Berth. */
import { entryNamesOf } from '../admission/registration.js';
import { isSecret, pathOf, wantsSecretPaths } from '../certs/secret-paths.js';
import { FEATURES } from '../features/registry.js';
import { injectorSource } from '../features/slice/mesh/injector.js';
import { identityOf } from '../kube/metadata.js';
import type { WebhookConfiguration } from '../kube/objects.js';
import { asString, itemsOf } from '../kube/unchecked.js';
import { entriesOf, policyNamesOf } from '../installation/find.js';
import {
  CannotCheck,
  failed,
  ok,
  REAPPLY,
  warning,
  type CheckContext,
  type Result,
} from './result.js';

const nameOf = (configuration: WebhookConfiguration): string => identityOf(configuration).name;

export function checkRegistration({ registrations, installed }: CheckContext): Result {
  const found = registrations();
  if (found.length === 0)
    return failed(
      'There is no MutatingWebhookConfiguration of Berth, so it is never called and pods are missed.',
      `${REAPPLY} Then run berth drift -A.`,
    );
  const entries = new Map(entriesOf(found).map((entry) => [asString(entry.name), entry]));
  const { config } = installed();
  const settings = {
    hasPolicy: policyNamesOf(found).length > 0,
    values: config.slice.slices.length,
    failsClosed: (name: string) => entries.get(name)?.failurePolicy === 'Fail',
  };
  const missing = FEATURES.filter(({ configKey }) => config[configKey].enabled)
    .flatMap(({ rule }) => (rule ? entryNamesOf(rule, settings) : []))
    .filter((name) => !entries.has(name));
  if (missing.length > 0)
    return failed(`These webhook entries are missing: ${missing.join(', ')}.`, REAPPLY);
  if (!entriesOf(found.filter(wantsSecretPaths)).map(pathOf).every(isSecret))
    return warning(
      'Some entries have no secret path yet, so any pod can ask Berth about any namespace.',
      "Berth writes them once its rollout has finished. If it has, see Berth's log.",
    );
  return ok(`${found.map(nameOf).join(' and ')}: every enabled feature has its entries.`);
}

export function checkEmergencyExit({ registrations }: CheckContext): Result {
  const ours = FEATURES.flatMap(({ rule }) => rule?.entries ?? []).flatMap(({ conditions = [] }) =>
    conditions.map(({ name }) => name),
  );
  const added = registrations().flatMap((configuration) =>
    itemsOf(configuration.webhooks).flatMap((entry) =>
      itemsOf(entry.matchConditions)
        .filter(({ name }) => !ours.includes(asString(name) ?? ''))
        .map((condition) => ({ configuration, entry: asString(entry.name), condition })),
    ),
  );
  const exit = added.find(
    ({ condition }) =>
      condition.name === 'emergency-exit' || asString(condition.expression)?.trim() === 'false',
  );
  const first = exit ?? added[0];
  if (first === undefined) return ok('No entry has a condition that was added by hand.');
  const name = asString(first.condition.name);
  const webhooks = added
    .filter((each) => each.configuration === first.configuration && each.condition.name === name)
    .map(({ entry }) => ({ name: entry, matchConditions: [{ name, $patch: 'delete' }] }));
  const patch = JSON.stringify({ webhooks });
  const remedy = `kubectl patch mutatingwebhookconfiguration ${nameOf(first.configuration)} -p '${patch}'`;
  return exit
    ? failed(
        `The emergency exit is on: the condition ${name} keeps ${first.entry} from being called.`,
        remedy,
      )
    : warning(
        `${first.entry} has the condition ${name}, which is not the chart's, so it may miss writes.`,
        remedy,
      );
}

/** Network Service Mesh's injector must see the slice's keys. */
export async function checkOrder({ registrations, reader }: CheckContext): Promise<Result> {
  const [first] = registrations();
  if (first === undefined) throw new CannotCheck('Berth is not registered');
  const meshes = (await reader.list(injectorSource)).flat();
  const earlier = meshes.find(({ configuration }) => configuration < nameOf(first))?.configuration;
  if (earlier)
    return failed(
      `${earlier} is called before ${nameOf(first)}, so it does not see the keys that Berth writes.`,
      'Give one of the two configurations a name that puts Berth first. See docs/guides/migrating.md.',
    );
  return ok(
    meshes.length > 0
      ? "Berth is called before Network Service Mesh's injector."
      : 'Network Service Mesh has no webhook here.',
  );
}
