import { InvalidArgumentError, Option, type Command } from 'commander';
import type { ServeFlags } from '../app/serve.js';
import { parseNamespace, stateOption } from './options.js';

const EXAMPLES = `
Examples:
  berth serve --state manifests/examples       answer from files, with no cluster and no controllers
  berth serve --kubeconfig ~/.kube/dev         answer from a cluster, and run its controllers

BERTH_SECRET_NAME, BERTH_SERVICE_NAME, BERTH_WEBHOOK_NAME, BERTH_LATE_WEBHOOK_NAME and
BERTH_LEASE_NAME override those names in the configuration, so that kustomize can rename them.
Outside the image, set NODE_OPTIONS=--v8-pool-size=1, which shortens stalls on a small share of CPU.`;

export function addServeCommand(program: Command): void {
  program
    .command('serve')
    .description('run the webhook and the controllers')
    .option('--config <file>', "Berth's configuration (default: every key at its default)")
    .option(
      '--kubeconfig <file>',
      "the cluster to use (default: the pod's own, and never ~/.kube/config, since serve writes)",
    )
    .addOption(stateOption().conflicts('kubeconfig'))
    .addOption(
      new Option(
        '--role <role>',
        'whether this process answers reviews, runs the controllers, or does both',
      )
        .choices(['all', 'webhook', 'controllers'])
        .default('all'),
    )
    .option(
      '--host <address>',
      'the address of both ports; :: is every address, IPv4 and IPv6',
      '127.0.0.1',
    )
    .option('--port <port>', 'the HTTPS port for reviews; 0 picks a free one', parsePort, 8443)
    .option(
      '--metrics-port <port>',
      'the HTTP port for probes and metrics; 0 picks a free one',
      parsePort,
      8080,
    )
    .option(
      '--cert-dir <dir>',
      'holds tls.crt, tls.key and ca.crt; if it is empty, Berth issues them for localhost',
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
