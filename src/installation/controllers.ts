/** Who leads, and how each enabled controller is doing, as the Lease says. */
import type { Inventory } from '../cluster/inventory.js';
import { assemble } from '../config/assembly.js';
import {
  HEALTH_ANNOTATION,
  parseHealth,
  type ControllerReport,
} from '../controller/health-report.js';
import { formatAge } from '../kube/duration.js';
import { annotationOf, formatKey, type Key } from '../kube/metadata.js';
import type { Lease } from '../kube/objects.js';
import { leases } from '../kube/resources.js';
import { asNumber, asString } from '../kube/unchecked.js';
import type { Clock } from '../runtime/clock.js';
import type { InstalledConfig } from './find.js';

export const DRIFT_GAUGE = 'drift';

/** The Lease has the leader's time, and its node's clock may be somewhat off. */
const CLOCK_SKEW_MS = 30_000;

type Installed = Pick<InstalledConfig, 'config' | 'configMap'>;

/** This is also the shape of `-o json`. */
export interface ControllerState {
  readonly name: string;
  /** `unknown`: a leader runs, and has reported neither a success nor a failure. */
  readonly state: 'working' | 'failing' | 'not-running' | 'unknown';
  readonly message: string;
  readonly lastSuccess: string | null;
  readonly failures: ControllerReport['failures'];
}

export interface Leadership {
  readonly lease: Key;
  /** Undefined if nobody is renewing the Lease. */
  readonly leader: { readonly holder: string; readonly since: number } | undefined;
  readonly controllers: readonly ControllerState[];
}

/** The controllers and monitors that the leader reports on. With no controller, there is no leader. */
export function controllerNamesOf({ config }: Installed, clock: Clock): string[] {
  const { controllers, monitors } = assemble(config, clock);
  const names = [
    ...controllers.map(({ name }) => name),
    ...(config.drift.enabled ? [DRIFT_GAUGE] : []),
  ];
  return names.length > 0 ? [...monitors.map(({ name }) => name), ...names] : [];
}

/** Undefined if no controller is enabled. */
export async function readLeadership(
  { inventory, clock }: { readonly inventory: Inventory; readonly clock: Clock },
  installed: Installed,
): Promise<Leadership | undefined> {
  const names = controllerNamesOf(installed, clock);
  if (names.length === 0) return undefined;
  const { name, namespace = 'default' } = installed.configMap;
  const key = { namespace, name: installed.config.leaderElection.leaseName };
  // kustomize renames the Lease as it does the ConfigMap.
  const lease: Lease | undefined =
    (await inventory.find(leases, key)) ?? (await inventory.find(leases, { namespace, name }));
  return leadershipOf(key, lease, names, clock.now());
}

export function leadershipOf(
  key: Key,
  lease: Lease | undefined,
  names: readonly string[],
  now: number,
): Leadership {
  const { holderIdentity, acquireTime, renewTime, leaseDurationSeconds } = lease?.spec ?? {};
  const holder = asString(holderIdentity);
  const renewedAt = Date.parse(asString(renewTime) ?? '');
  const isHeld = now - renewedAt < (asNumber(leaseDurationSeconds) ?? 0) * 1000 + CLOCK_SKEW_MS;
  if (!holder || !isHeld) {
    const message = `It is not running, because nobody is renewing Lease ${formatKey(key)}.`;
    const controllers = names.map((name) => unreported(name, 'not-running', message));
    return { lease: key, leader: undefined, controllers };
  }
  const reports = parseHealth(annotationOf(lease, HEALTH_ANNOTATION), holder);
  const controllers = names.map((name) => {
    const report = reports?.find((each) => each.name === name);
    // Ages are taken on the leader's clock alone.
    if (report) return stateOf(report, renewedAt);
    const why = reports
      ? 'does not report on it. It has only just taken over, or runs another configuration'
      : "does not report its controllers' health. It may be an older Berth";
    return unreported(name, 'unknown', `The leader, ${holder}, ${why}.`);
  });
  const leader = { holder, since: Date.parse(asString(acquireTime) ?? '') };
  return { lease: key, leader, controllers };
}

export function isDown({ state }: ControllerState): boolean {
  return state === 'failing' || state === 'not-running';
}

function unreported(
  name: string,
  state: ControllerState['state'],
  message: string,
): ControllerState {
  return { name, state, message, lastSuccess: null, failures: [] };
}

function stateOf(report: ControllerReport, now: number): ControllerState {
  const { name, lastSuccess = null, failures, moreFailures } = report;
  const ageOf = (time: string): string => formatAge(now - Date.parse(time));
  if (failures.length === 0 && lastSuccess === null)
    return unreported(name, 'unknown', 'It is running, and has not finished any work yet.');
  const sentences = [
    ...failures.map(
      ({ task, cause, since }) =>
        `Failing for ${ageOf(since)} at ${task}: ${cause.replace(/\.?$/, '.')}`,
    ),
    ...(moreFailures ? [`${moreFailures} more of its tasks are failing.`] : []),
    lastSuccess === null
      ? 'It has had no success under this leader.'
      : `Its last success was ${ageOf(lastSuccess)} ago.`,
  ];
  const state = failures.length > 0 ? 'failing' : 'working';
  return { name, state, message: sentences.join(' '), lastSuccess, failures };
}
