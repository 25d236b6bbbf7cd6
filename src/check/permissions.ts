import { isAllowed } from '../cluster/access.js';
import type { Source } from '../cluster/source.js';
import type { Permission } from '../controller/controller.js';
import { leases } from '../kube/resources.js';
import { asString } from '../kube/unchecked.js';
import { templateOf } from '../kube/workloads.js';
import { EVENT_PERMISSIONS } from '../server/decision-events.js';
import { summarise } from '../runtime/summarise.js';
import { deploymentsOf } from './replicas.js';
import { failed, ok, REAPPLY, type CheckContext, type Installed, type Result } from './result.js';

/** Asks the API server, by SubjectAccessReview, whether each account may do what its features need. */
export async function checkPermissions(context: CheckContext): Promise<Result> {
  const installed = context.installed();
  const { namespace, name } = installed.home;
  const accounts = (await deploymentsOf(context)).map((each) =>
    asString(templateOf(each)?.spec?.serviceAccountName),
  );
  const [serving = name, controlling = serving] = accounts;
  const groups = [
    'system:authenticated',
    'system:serviceaccounts',
    `system:serviceaccounts:${namespace}`,
  ];
  const questions = new Map<string, Promise<boolean>>();
  const ask = (account: string, permissions: readonly Permission[]): void => {
    const user = `system:serviceaccount:${namespace}:${account}`;
    for (const permission of permissions) {
      for (const verb of permission.verbs) {
        const { resource, subresource, name: object } = permission;
        const what = [resource.plural, subresource].filter(Boolean).join('/');
        const text = `${account} may not ${verb} ${what}${object ? ` ${object}` : ''}`;
        if (!questions.has(text))
          questions.set(
            text,
            isAllowed(context.transport, { ...permission, verb }, { user, groups }),
          );
      }
    }
  };
  ask(serving, servingNeeds(installed));
  ask(controlling, controllerNeeds(installed));
  const answers = await Promise.all(questions.values());
  const refused = [...questions.keys()].filter((_text, index) => !answers[index]);
  return refused.length === 0
    ? ok("Berth's accounts may do what the enabled features need.")
    : failed(
        `RBAC refuses Berth: ${summarise(refused)}.`,
        `A role or its binding is missing. ${REAPPLY}`,
      );
}

function reading(verbs: readonly string[]): (source: Source<unknown>) => Permission {
  return ({ resource, namespace, fields }) => {
    const name = fields?.find(({ field }) => field === 'metadata.name')?.value;
    return { resource, subresource: resource.subresource, verbs, namespace, name };
  };
}

function servingNeeds({ engine, monitors, config }: Installed): Permission[] {
  const { hooks } = engine;
  return [
    ...[...engine.admissionSources()].map(reading(['get', 'list', 'watch'])),
    ...hooks.flatMap(({ lookups = [] }) => lookups.map(reading(['get']))),
    ...monitors.flatMap(({ sources }) => sources.map(reading(['list', 'watch']))),
    ...(config.events.enabled && hooks.length > 0 ? EVENT_PERMISSIONS : []),
  ];
}

function controllerNeeds({ controllers, home }: Installed): Permission[] {
  const own = controllers.flatMap(({ sources, permissions = [] }) => [
    ...sources.map(reading(['list', 'watch'])),
    ...permissions,
  ]);
  return own.length > 0 ? [...own, { resource: leases, verbs: ['get', 'patch'], ...home }] : [];
}
