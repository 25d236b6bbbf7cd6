import { execFileSync } from 'node:child_process';
import { fileURLToPath } from 'node:url';
import { engineReasons } from '../../src/admission/reasons.js';
import { FEATURES } from '../../src/features/registry.js';
import * as library from '../../src/index.js';
import { declaredMetrics } from './reference.js';
import { chartJsonSchema, configJsonSchema, keysOf } from './schemas.js';

const MAIN = fileURLToPath(new URL('../../dist/main.js', import.meta.url));
const helpOf = (...command) =>
  execFileSync(process.execPath, [MAIN, ...command, '--help'], { encoding: 'utf8' });

function flags() {
  const commands = helpOf()
    .split('Commands:')[1]
    .match(/(?<=^ {2})(?!help\b)\w+(?= \[)/gm);
  return commands.flatMap((command) =>
    helpOf(command)
      .match(/^ {2}(-\w, )?--[\w-]+/gm)
      .flatMap((option) => option.trim().split(', '))
      .map((flag) => `${command} ${flag}`),
  );
}

/** Every name that users may depend on, by kind. */
export async function publicNames() {
  const rules = FEATURES.flatMap(({ rule }) => rule ?? []);
  const pathsOf = (schema) => keysOf(schema).map(({ path }) => path.join('.'));
  return {
    flags: flags(),
    routes: rules.flatMap(({ routes }) => routes),
    webhookEntries: rules.flatMap(({ entries }) => entries.map(({ name }) => name)),
    exports: Object.keys(library),
    configurationKeys: pathsOf(configJsonSchema()),
    chartValues: pathsOf(chartJsonSchema()),
    metrics: (await declaredMetrics()).flatMap(({ name, labelNames = [] }) => [
      name,
      ...labelNames.map((label) => `${name}{${label}}`),
    ]),
    reasonCodes: [
      ...Object.keys(engineReasons),
      ...FEATURES.flatMap(({ name, reasons }) =>
        Object.keys(reasons).map((code) => `${name}/${code}`),
      ),
    ],
  };
}
