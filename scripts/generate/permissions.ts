import { READ, valuesAt, WRITE_OPERATIONS } from '../../src/cluster/permission.js';
import { configSchema } from '../../src/config/schema.js';
import { FEATURES } from '../../src/features/registry.js';
import { allPermissions, GUARD_MARKER } from '../../src/installation/permissions.js';
import { generatedYaml } from './hooks.js';
import { code, table } from './reference.js';
import { configJsonSchema } from './schemas.js';

/** What `_grants.tpl` reads. The chart's configuration leaves out defaults, so these come with it. */
export function permissionsFile() {
  const permissions = allPermissions();
  const [schema, config] = [configJsonSchema(), configSchema.parse({})];
  const settings = permissions.flatMap(settingsOf);
  for (const setting of settings) assertExists(setting, schema);
  return generatedYaml('src/installation/permissions.ts', {
    marker: GUARD_MARKER,
    writeOperations: WRITE_OPERATIONS,
    defaults: Object.fromEntries(settings.map((setting) => [setting, valuesAt(config, setting)])),
    permissions: permissions.map(({ resources, ...rest }) => ({
      ...rest,
      ...(resources.setting ? { objects: resources } : { resources: byGroup(resources) }),
    })),
  });
}

function settingsOf({ resources, names = [], annotations = [], when = [] }) {
  return [
    ...[resources, ...names, ...annotations].flatMap(({ setting }) => setting ?? []),
    ...when.flatMap(({ settings }) => settings),
  ];
}

function assertExists(setting, schema) {
  const found = setting
    .split('.')
    .reduce((parent, key) => (parent?.items ?? parent)?.properties?.[key], schema);
  if (!found) throw new Error(`A permission names ${setting}, which is not a configuration key.`);
}

function byGroup(resources) {
  return [...new Set(resources.map(({ group }) => group))].map((group) => ({
    group,
    plurals: [
      ...new Set(resources.filter((each) => each.group === group).map((each) => each.plural)),
    ],
  }));
}

/** docs/operating/security.md, with its table of permissions brought up to date. */
export function withPermissionsTable(page) {
  const rows = allPermissions().map((permission) => [
    permission.neededBy,
    permission.account,
    actionOf(permission),
    conditionsOf(permission),
  ]);
  return page.replace(
    /(## What each account may do[^]*?<!-- Written by .* -->\n)[^]*?(<!-- prettier-ignore-end)/,
    (_all, before, after) =>
      `${before}\n${table(['For', 'Account', 'May', 'If'], rows)}\n\n${after}`,
  );
}

const list = (words, type = 'conjunction') => new Intl.ListFormat('en-GB', { type }).format(words);

function actionOf({ verbs, resources, subresource, names, inOwnNamespace, annotations }) {
  const reads = READ.every((verb) => verbs.includes(verb));
  const actions = reads ? ['read', ...verbs.filter((verb) => !READ.includes(verb))] : verbs;
  const objects = resources.setting
    ? `each ${code(resources.setting)}`
    : byGroup(resources)
        .map(({ group, plurals }) =>
          group === '*' ? 'any resource' : plurals.join(', ') + (group && ` (${group})`),
        )
        .join('; ');
  const keys = (annotations ?? []).map((key) =>
    key.setting ? `those in ${code(key.setting)}` : code(key),
  );
  return [
    list(actions),
    subresource && ` the ${subresource} of`,
    ` ${objects}`,
    names &&
      ` named ${list(names.map((name) => (name.setting ? `by ${code(name.setting)}` : code(name))))}`,
    inOwnNamespace && " in Berth's namespace",
    keys.length > 0 && `. Annotations: ${list(keys)}`,
  ]
    .filter(Boolean)
    .join('');
}

/** That a feature is enabled goes without saying. */
function conditionsOf({ neededBy, when = [] }) {
  const isFeature = FEATURES.some(({ name }) => name === neededBy);
  return when
    .slice(isFeature ? 1 : 0)
    .map(
      ({ settings, is }) =>
        `${list(settings.map(code), 'disjunction')} is ${is === undefined ? 'set' : code(is)}`,
    )
    .join(', and ');
}
