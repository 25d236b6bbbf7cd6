import { InvalidArgumentError, Option, type Command } from 'commander';
import { STANDARD_INPUT } from '../files/text.js';
import { isNamespaceName } from '../kube/names.js';
import { InputError } from '../runtime/errors.js';

export function collect(value: string, earlier: readonly string[] = []): string[] {
  return [...earlier, value];
}

export function parseNamespace(text: string): string {
  if (isNamespaceName(text)) return text;
  throw new InvalidArgumentError('A namespace name has lower-case letters, digits and "-".');
}

export function filenameOption(): Option {
  return new Option(
    '-f, --filename <path>',
    'a file, a folder, or - for standard input; repeatable',
  ).argParser(collect);
}

export function stateOption(): Option {
  const description = 'files or folders to use in place of a cluster; repeatable';
  return new Option('--state <path>', description).argParser(collect);
}

export function outputOption(...formats: [string, ...string[]]): Option {
  return new Option('-o, --output <format>', 'the form of the result')
    .choices(formats)
    .default(formats[0]);
}

export function strictOption(): Option {
  return new Option('--strict', 'exit with 1 if any object draws a warning');
}

export function enforceOption(): Option {
  return new Option('--enforce', 'show what would happen if no feature were in audit mode');
}

export function addClusterOptions(command: Command): Command {
  return command
    .option('--kubeconfig <file>', 'the kubeconfig (default: $KUBECONFIG, else ~/.kube/config)')
    .option('--context <name>', "the kubeconfig's context to use");
}

export function addInspectionOptions(command: Command): Command {
  return addSourceOptions(
    command.option(
      '-n, --namespace <namespace>',
      "the namespace (default: the context's, else default)",
      parseNamespace,
    ),
  );
}

/** The options that say where the read-only commands get their facts. */
export function addSourceOptions(command: Command): Command {
  const live = ['kubeconfig', 'context'];
  return addClusterOptions(command)
    .addOption(stateOption().conflicts(live))
    .addOption(
      new Option('--offline', 'use no cluster, only the input and --state').conflicts(live),
    )
    .option('--config <file>', 'the configuration (default: the installed one)')
    .hook('preAction', () => {
      const {
        filename = [],
        state = [],
        config,
      } = command.opts<{ filename?: string[]; state?: string[]; config?: string }>();
      if ([...filename, ...state, config].filter((path) => path === STANDARD_INPUT).length > 1)
        throw new InputError('standard input (-) can be read only once');
    });
}
