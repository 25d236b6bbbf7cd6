import type { Command } from 'commander';
import { collect, filenameOption } from './options.js';

/** The options that give `mutate` and `explain` their manifests. */
export function addInputOptions(command: Command): Command {
  return command
    .addOption(filenameOption())
    .option(
      '-k, --kustomize <folder>',
      'a folder to render with kubectl kustomize, or else kustomize build; repeatable',
      collect,
    )
    .option(
      '--cluster <name>',
      'the worker cluster for which a SliceConfig is read; needed if clusters differ',
    );
}
