import { Option, type Command } from 'commander';
import { formatPath, locateConfig, type LocatedConfig } from '../config/load.js';
import { loadValues } from '../config/values.js';
import { FEATURES } from '../features/registry.js';
import { readText } from '../files/text.js';
import { InputError } from '../runtime/errors.js';
import { collect } from './options.js';
import { asText, notify } from './terminal.js';

interface ValidateFlags {
  readonly config?: string;
  readonly values?: readonly string[];
}

const EXAMPLES = `
Examples:
  berth validate --config config.yaml
  berth validate --values base.yaml --values prod.yaml    merged over the chart's, as Helm does

It needs no cluster. The exit status is 2 for a configuration that Berth or Helm would refuse.`;

export function addValidateCommand(program: Command): void {
  program
    .command('validate')
    .description('check a configuration file, or Helm values')
    .option('--config <file>', 'a configuration file')
    .addOption(
      new Option('--values <file...>', "Helm values, merged over the chart's own; later files win")
        .argParser(collect)
        .conflicts('config'),
    )
    .addHelpText('after', EXAMPLES)
    .action(async (flags: ValidateFlags) => {
      const warnings = warningsFor(await load(flags));
      for (const warning of warnings) notify(`warning: ${asText(warning)}`);
      notify(warnings.length > 0 ? `valid, with warnings: ${warnings.length}` : 'valid');
    });
}

async function load({ config, values }: ValidateFlags): Promise<LocatedConfig> {
  if (values) return loadValues(values);
  if (config === undefined) throw new InputError('validate takes --config FILE or --values FILE');
  return locateConfig(await readText(config));
}

function warningsFor({ config, prefix, locate }: LocatedConfig): string[] {
  return FEATURES.filter(({ configKey }) => config[configKey].enabled).flatMap((feature) =>
    (feature.lint?.(config[feature.configKey], new Set(config.excludeNamespaces)) ?? []).map(
      ({ path, message }) => {
        const whole = [...prefix, feature.configKey, ...path];
        return `${locate(whole)}: ${formatPath(whole)}: ${message}`;
      },
    ),
  );
}
