import { InvalidArgumentError, Option, type Command } from 'commander';
import { ApiError } from '../cluster/api-errors.js';
import { formatJson } from '../files/dialect.js';
import { inspect, type Inspection, type InspectionFlags } from '../installation/inspection.js';
import { parseDuration } from '../kube/duration.js';
import { sleep, systemClock } from '../runtime/clock.js';
import { InputError, UnavailableError } from '../runtime/errors.js';
import { packageVersion } from '../runtime/package.js';
import {
  findDefaultNamespaces,
  observeStatus,
  type Status,
  type StatusScope,
} from '../status/observe.js';
import { countIn, isHealthy } from '../status/report.js';
import { addSourceOptions, namespacesOption, outputOption } from './options.js';
import { reportSources } from './sources.js';
import { statusText, summaryOf } from './status-text.js';
import { asText, lines, notify, painter, print, showProgress } from './terminal.js';

interface StatusFlags extends Omit<InspectionFlags, 'namespace'> {
  readonly namespace?: readonly string[];
  readonly slice?: string;
  /** In milliseconds. */
  readonly wait?: number;
  readonly output: 'text' | 'wide' | 'json';
}

const EXAMPLES = `
Examples:
  berth status                                      is everything on its slice?
  berth status -n shop -o wide                      each pod, with its address
  berth status -n shop --wait 5m                    at the end of a pipeline
  berth status --state dump.yaml                    from the output of kubectl get -o yaml

It only reads. The exit status is 1 if a link is broken or, with --wait, a pod is still to join.`;

const POLL_MS = 2000;

export function addStatusCommand(
  program: Command,
  onFound: () => void,
  onUnobserved: () => void,
): void {
  const command = program
    .command('status')
    .description('show whether every pod is really on its slice')
    .addOption(
      namespacesOption(
        "a namespace to look in (default: all, or the context's if you may not list them)",
      ),
    )
    .addOption(new Option('-A, --all-namespaces', 'look in every namespace').conflicts('namespace'))
    .option(
      '--slice <name>',
      'show only this slice, with the namespaces that it lists or whose pods carry it',
    )
    .addOption(
      new Option(
        '--wait <duration>',
        'look again every 2s, for at most this long, until every workload has its pods and none is joining or needs attention',
      )
        .argParser(parseWait)
        .conflicts(['state', 'offline']),
    )
    .addOption(outputOption('text', 'wide', 'json'));
  addSourceOptions(command)
    .addHelpText('after', EXAMPLES)
    .action(async (flags: StatusFlags) => {
      if (!(await showStatus(flags, onUnobserved))) onFound();
    });
}

function parseWait(text: string): number {
  const milliseconds = parseDuration(text) ?? -1;
  if (milliseconds >= 0) return milliseconds;
  throw new InvalidArgumentError('Give a duration such as 90s or 5m.');
}

/** Resolves with whether all is well. */
async function showStatus(flags: StatusFlags, onUnobserved: () => void): Promise<boolean> {
  if (flags.offline && !flags.state)
    throw new InputError('status needs a cluster, or --state PATH');
  const { namespace: named, slice, wait, output } = flags;
  const isCalm = (status: Status): boolean =>
    isHealthy(status) &&
    (wait === undefined || countIn(status, 'joining') + status.unstarted.length === 0);
  const sources = { ...flags, namespace: undefined, allNamespaces: named === undefined };
  return inspect(sources, [], notify, async (inspection) => {
    const namespaces =
      named ?? (flags.allNamespaces ? [] : await findDefaultNamespaces(inspection, notify));
    const status = await observeUntil(
      inspection,
      { namespaces, slice, withWorkloads: wait !== undefined },
      isCalm,
      wait,
    ).finally(() => showProgress(''));
    const version = { client: packageVersion(), installed: inspection.installedVersion ?? null };
    const { rows, gateways, controllers } = status;
    const notes = [...status.unstarted, ...status.notes];
    await print(
      lines(
        output === 'json'
          ? [formatJson({ version, namespaces: rows, gateways, controllers, notes }, 2)]
          : statusText(asText(status), asText(version), output === 'wide', painter()),
      ),
    );
    reportSources(inspection, onUnobserved);
    return isCalm(status);
  });
}

async function observeUntil(
  inspection: Inspection,
  scope: StatusScope,
  isCalm: (status: Status) => boolean,
  waitMs = 0,
): Promise<Status> {
  const deadline = systemClock.monotonic() + waitMs;
  let checked = 0;
  const onProgress = (objects: number): void =>
    showProgress(`${(checked += objects)} pods checked`);
  for (let round = 0; ; round++) {
    const leftMs = (): number => deadline - systemClock.monotonic();
    try {
      const status = await (round === 0
        ? observeStatus(inspection, scope, onProgress)
        : observeStatus(inspection.afresh(), scope));
      if (isCalm(status) || leftMs() <= 0) return status;
      showProgress(`Waiting, for ${Math.ceil(leftMs() / 1000)} s more. ${summaryOf(status)}`);
    } catch (error) {
      // A pipeline must outlast an API server that is briefly away. A refusal would not pass.
      const isRefusal = error instanceof ApiError && [401, 403].includes(error.status);
      if (!(error instanceof UnavailableError) || isRefusal || leftMs() <= 0) throw error;
    }
    await sleep(systemClock, Math.min(POLL_MS, leftMs()));
  }
}
