import { ApiError } from '../cluster/api-errors.js';
import { formatJson } from '../files/dialect.js';
import { inspect, type Inspection, type InspectionFlags } from '../installation/inspection.js';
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
import { reportSources } from './sources.js';
import { statusText, summaryOf } from './status-text.js';
import { asText, lines, notify, painter, print, showProgress } from './terminal.js';

export interface StatusFlags extends Omit<InspectionFlags, 'namespace'> {
  readonly namespace?: readonly string[];
  readonly slice?: string;
  /** In milliseconds. */
  readonly wait?: number;
  readonly output: 'text' | 'wide' | 'json';
}

const POLL_MS = 2000;

/** Resolves with whether all is well. */
export async function showStatus(flags: StatusFlags, onUnobserved: () => void): Promise<boolean> {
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
