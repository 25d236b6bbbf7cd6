import { InvalidArgumentError, Option, type Command } from 'commander';
import type { ServeFlags } from '../app/serve.js';
import { parseNamespace, stateOption } from './options.js';

const EXAMPLES = `
Examples:
  berth serve --state manifests/examples       answer from files, with no cluster
  berth serve --kubeconfig ~/.kube/dev         answer from a cluster, and run its controllers`;

export function addServeCommand(program: Command): void {
  program
    .command('serve')
    .description('run the webhook and the controllers')
    .option('--config <file>', 'the configuration file')
    .option('--kubeconfig <file>', "the cluster to use (default: the pod's own)")
    .addOption(stateOption().conflicts('kubeconfig'))
    .addOption(
      new Option('--role <role>', 'what this process does')
        .choices(['all', 'webhook', 'controllers'])
        .default('all'),
    )
    .option('--host <address>', 'the address to listen on', '127.0.0.1')
    .option('--port <port>', 'the HTTPS port for reviews', parsePort, 8443)
    .option('--metrics-port <port>', 'the HTTP port for probes and metrics', parsePort, 8080)
    .option(
      '--cert-dir <dir>',
      'holds tls.crt, tls.key and ca.crt, which are issued if absent',
      'certs',
    )
    .option(
      '--own-namespace <namespace>',
      "where the Lease and Secret live (default: the pod's, else default)",
      parseNamespace,
    )
    .addHelpText('after', EXAMPLES)
    .action(async (flags: ServeFlags) => {
      // Imported late, so that the other commands start without the server.
      const { serve } = await import('../app/serve.js');
      await serve(flags);
    });
}

function parsePort(text: string): number {
  if (/^\d{1,5}$/.test(text) && Number(text) <= 65_535) return Number(text);
  throw new InvalidArgumentError('A port is a whole number from 0 to 65535.');
}
