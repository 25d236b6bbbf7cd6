import { Option, type Command } from 'commander';
import { FEATURES } from '../../features/registry.js';
import { addInputOptions } from '../input-options.js';
import { addInspectionOptions, enforceOption, outputOption, strictOption } from '../options.js';
import type { ExplainFlags } from './action.js';

const EXAMPLES = `
Examples:
  berth explain deploy/web -n shop                  an object in the cluster, and its pods
  berth explain pod db-0 --context staging
  berth explain ns/shop slice/red                   who is on a slice, and who only seems to be
  berth explain ingress/shop -n shop                the DNS records that it gives
  berth explain -f job.yaml --state cluster.yaml    a manifest, against a snapshot
  berth explain -k overlays/prod -f slices --cluster worker-1 --offline --strict    a gate in CI`;

export function addExplainCommand(
  program: Command,
  onWarning: () => void,
  onUnobserved: () => void,
): void {
  const command = program
    .command('explain')
    .description(
      'follow an object onto its slice, and show why each feature would or would not act',
    )
    .argument(
      '[object...]',
      'an existing pod, workload, namespace, slice or source of DNS names, as KIND/NAME or KIND NAME',
    );
  addInputOptions(command)
    .option('--node <name>', 'also explain binding each pod to this node')
    .addOption(
      new Option('--feature <name>', 'explain only this feature').choices(
        FEATURES.map(({ name }) => name),
      ),
    )
    .option(
      '--verbose',
      'show every check and patch, and an existing object both as stored and as if it were created now',
    )
    .addOption(strictOption())
    .addOption(enforceOption())
    .addOption(outputOption('text', 'json', 'sarif'));
  addInspectionOptions(command)
    .addHelpText('after', EXAMPLES)
    .action(async (words: readonly string[], flags: ExplainFlags) => {
      const { explain } = await import('./action.js');
      if ((await explain(words, flags, onUnobserved)) && flags.strict) onWarning();
    });
}
