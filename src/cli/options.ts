import { InvalidArgumentError, Option, type Command } from 'commander';
import { STANDARD_INPUT } from '../files/text.js';
import { parseLabelSelector, type LabelSelector } from '../kube/label-selector.js';
import { isNamespaceName } from '../kube/names.js';
import { parseRequestTimeout } from '../kubeconfig/flags.js';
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
    'manifests: a file, a folder, or - for standard input; repeatable',
  ).argParser(collect);
}

export function stateOption(): Option {
  const description =
    'a file or folder of objects, as kubectl get -o yaml prints them, to use in place of a cluster; repeatable';
  return new Option('--state <path>', description).argParser(collect);
}

export function outputOption(...formats: [string, ...string[]]): Option {
  return new Option('-o, --output <format>', 'the form of the result')
    .choices(formats)
    .default(formats[0]);
}

export function strictOption(): Option {
  return new Option('--strict', 'exit with 1 on any finding, such as a warning or a broken link');
}

export function enforceOption(): Option {
  return new Option('--enforce', 'show what would happen if no feature were in audit mode');
}

/** kubectl's connection flags. `kubectlOptionsOf` repeats them in the commands that Berth prints. */
export function clusterOptions(): Option[] {
  return [
    new Option('--kubeconfig <file>', 'the kubeconfig (default: $KUBECONFIG, else ~/.kube/config)'),
    new Option('--context <name>', "the kubeconfig's context to use"),
    new Option('--as <user>', 'the user or service account to impersonate').argParser(parseSubject),
    new Option(
      '--as-group <group>',
      'a group to impersonate, along with a user; repeatable',
    ).argParser((name, earlier?: string[]) => collect(parseSubject(name), earlier)),
    new Option(
      '--request-timeout <duration>',
      'how long one request may take; a whole number is seconds, and 0 is no limit (default: 30s)',
    ).argParser(checkRequestTimeout),
  ];
}

/** An empty name, as from an unset variable, must not leave a command with the user's own rights. */
function parseSubject(text: string): string {
  if (/^\P{Cc}+$/u.test(text) && text.trim() !== '') return text;
  throw new InvalidArgumentError('It must be a name, with no control characters.');
}

function checkRequestTimeout(text: string): string {
  if (parseRequestTimeout(text) !== undefined) return text;
  throw new InvalidArgumentError('It must be a duration such as 10s or 2m, or 0 for no limit.');
}

export function addClusterOptions(command: Command): Command {
  for (const option of clusterOptions()) command.addOption(option);
  return command;
}

/** A repeatable `-n`, for the commands that look through namespaces. */
export function namespacesOption(description: string): Option {
  return new Option('-n, --namespace <namespace>', `${description}; repeatable`).argParser(
    (name, earlier?: string[]) => [...new Set(collect(parseNamespace(name), earlier))],
  );
}

export function addInspectionOptions(command: Command): Command {
  return addSourceOptions(
    command.option(
      '-n, --namespace <namespace>',
      "the namespace of objects that name none (default: the context's, else default)",
      (name, earlier?: string) => {
        if (earlier === undefined || earlier === name) return parseNamespace(name);
        throw new InvalidArgumentError(
          `${command.name()} takes one namespace, and -n ${earlier} was given already.`,
        );
      },
    ),
  );
}

/** The options that say where the read-only commands get their facts. */
export function addSourceOptions(command: Command): Command {
  const live = clusterOptions().map((option) => option.attributeName());
  return addClusterOptions(command)
    .addOption(stateOption().conflicts(live))
    .addOption(
      new Option('--offline', 'use no cluster, only the input and --state').conflicts(live),
    )
    .option(
      '--config <file>',
      "Berth's configuration (default: the installed one, or with no cluster the defaults)",
    )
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

/** What `drift` and `repair` look at. */
export function addScanOptions(command: Command): Command {
  return command
    .argument('[object...]', 'only these owners, as KIND/NAME or KIND NAME')
    .option('-l, --selector <selector>', 'only the owners whose labels match', parseSelector);
}

function parseSelector(text: string): LabelSelector {
  const selector = parseLabelSelector(text);
  if (selector) return selector;
  throw new InvalidArgumentError('It must be a label selector, such as app=web or tier!=db.');
}
