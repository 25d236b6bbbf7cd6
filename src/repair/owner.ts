import { hasDrift, scanObject, type ScannedObject, type ScannedOwner } from '../drift/scan.js';
import { objectPath } from '../cluster/api-paths.js';
import { InventoryReader } from '../cluster/inventory-reader.js';
import { listAll } from '../cluster/inventory.js';
import { hasStatus } from '../cluster/api-errors.js';
import { formatDuration } from '../kube/duration.js';
import { readLabelSelector } from '../kube/label-selector.js';
import { identityOf, isTerminating } from '../kube/metadata.js';
import type { KubeObject, Pod, Workload } from '../kube/objects.js';
import { nodeNameOf } from '../kube/pod.js';
import { pods } from '../kube/resources.js';
import { itemsOf } from '../kube/unchecked.js';
import { templateOf } from '../kube/workloads.js';
import { sleep, systemClock } from '../runtime/clock.js';
import { UnavailableError } from '../runtime/errors.js';
import { listBudgetsCovering, type DisruptionBudget } from './budgets.js';
import { tryPod, tryTemplate, UnsafeError, type LiveInspection } from './dry-run.js';
import { rolloutOf } from '../drift/rollout.js';
import { assign, type Task } from './task.js';

export interface RepairOptions {
  /** For one owner. */
  readonly timeoutMs: number;
  /** The uids of the budgets that owners are drawing on. Two at once could each take the last disruption. */
  readonly budgetsInUse: Set<string>;
  report(progress: string): void;
}

const POLL_MS = 500;
/** A budget's status trails the last rollout a little. */
const BUDGET_PATIENCE_MS = 5000;

/**
 * Repairs one owner. It keeps no record: each step follows from what the cluster shows, so a run that
 * was interrupted leaves nothing to clean up. It throws an UnsafeError in place of a step that would do
 * harm, and an UnavailableError when a step has failed.
 */
export class OwnerRepair {
  readonly #inspection: LiveInspection;
  readonly #planned: Task;
  readonly #options: RepairOptions;
  #deadline = Infinity;

  constructor(inspection: LiveInspection, planned: Task, options: RepairOptions) {
    this.#inspection = inspection;
    this.#planned = planned;
    this.#options = options;
  }

  /** Resolves with the drift that remains, if any does. */
  async run(): Promise<ScannedOwner | undefined> {
    const { budgetsInUse, timeoutMs } = this.#options;
    const uids = (await this.#budgets()).map(({ uid }) => uid);
    while (uids.some((uid) => budgetsInUse.has(uid))) await sleep(systemClock, POLL_MS);
    for (const uid of uids) budgetsInUse.add(uid);
    this.#deadline = systemClock.monotonic() + timeoutMs;
    try {
      return await this.#repair();
    } finally {
      for (const uid of uids) budgetsInUse.delete(uid);
    }
  }

  async #repair(): Promise<ScannedOwner | undefined> {
    const first = await this.#survey();
    if (first.task === undefined) return first.drifted;
    const { template, stuck, restarts } = first.task;
    if (template) await this.#changeTemplate(first.inspection, first.task, template);
    for (const pod of stuck) await this.#evict(pod);
    if (restarts > 0) await this.#untilComplete();
    for (const pod of (await this.#survey()).task?.pods ?? []) {
      // A pod that has appeared since is not ours to restart, and may already be a replacement.
      if (!first.task.pods.some(({ uid }) => uid === pod.uid)) continue;
      await this.#evict(pod);
      await this.#untilComplete();
    }
    const { drifted, task } = await this.#survey();
    if (task) throw new UnavailableError('Its new pods have drifted too. Run berth check.');
    return drifted;
  }

  /** The owner's drift as it is now, since its namespace may have been relabelled again. */
  async #survey(): Promise<{ inspection: LiveInspection; drifted?: ScannedOwner; task?: Task }> {
    const inspection = this.#fresh();
    const workload = await this.#workload();
    const drifted = (await scanObject(inspection, workload))
      .filter(hasDrift)
      .find(({ owner }) => owner.uid === identityOf(workload).uid);
    return { inspection, ...(drifted && { drifted, ...assign(inspection, drifted) }) };
  }

  async #changeTemplate(
    inspection: LiveInspection,
    task: Task,
    template: ScannedObject,
  ): Promise<void> {
    await this.#requireBudgetFor(rolloutOf(task.workload).maxUnavailable);
    const { write, result } = await tryTemplate(inspection, task, template);
    await tryPod(inspection, result, { node: (await this.#pods()).map(nodeNameOf).find(Boolean) });
    await inspection.transport.json(write);
    this.#options.report('template changed');
  }

  async #requireBudgetFor(disruptions: number): Promise<void> {
    const patience = systemClock.monotonic() + BUDGET_PATIENCE_MS;
    for (;;) {
      const short = (await this.#budgets()).find(({ allowed }) => allowed < disruptions);
      if (short === undefined) return;
      if (systemClock.monotonic() > patience)
        throw new UnsafeError(
          `Its rollout may take down ${disruptions} at once, and PodDisruptionBudget ${short.name} allows ${short.allowed}. Lower its maxUnavailable, or relax the budget.`,
        );
      await sleep(systemClock, POLL_MS);
    }
  }

  async #evict({ name, uid }: ScannedObject): Promise<void> {
    const { inventory, transport } = this.#inspection;
    const key = { namespace: identityOf(this.#planned.workload).namespace, name };
    const value = {
      apiVersion: 'policy/v1',
      kind: 'Eviction',
      metadata: key,
      deleteOptions: { preconditions: { uid } },
    };
    await this.#until(async () => {
      const pod = await inventory.find(pods, key);
      if (pod === undefined || identityOf(pod).uid !== uid) return undefined;
      if (isTerminating(pod)) return `pod/${name} to stop`;
      const workload = await this.#workload();
      if (rolloutOf(workload).paused) throw new UnsafeError('It has been paused.');
      await tryPod(this.#fresh(), workload, { name, node: nodeNameOf(pod) });
      try {
        await transport.json({
          method: 'POST',
          path: `${objectPath(pods, key)}/eviction`,
          body: { type: 'application/json', value },
        });
      } catch (error) {
        if (hasStatus(error, 429)) return `a disruption budget to let pod/${name} go`;
        if (!hasStatus(error, 404, 409)) throw error;
      }
      return `pod/${name} to stop`;
    });
  }

  #untilComplete(): Promise<void> {
    return this.#until(async () => {
      const { complete, failure, available, desired } = rolloutOf(await this.#workload());
      if (failure) throw new UnavailableError(`Its rollout has failed: ${failure}`);
      // The status may not show an eviction yet.
      if (complete && (await this.#pods()).filter(isReady).length >= desired) return undefined;
      return `the rollout (${available} of ${desired} available)`;
    });
  }

  /** `check` resolves with what it is still waiting for. */
  async #until(check: () => Promise<string | undefined>): Promise<void> {
    let reported: string | undefined;
    for (let awaited = await check(); awaited !== undefined; awaited = await check()) {
      if (systemClock.monotonic() > this.#deadline)
        throw new UnavailableError(
          `Timed out after ${formatDuration(this.#options.timeoutMs)}, waiting for ${awaited}.`,
        );
      if (awaited !== reported) this.#options.report(`waiting for ${(reported = awaited)}`);
      await sleep(systemClock, POLL_MS);
    }
  }

  #fresh(): LiveInspection {
    return { ...this.#inspection, reader: new InventoryReader(this.#inspection.inventory) };
  }

  async #workload(): Promise<KubeObject> {
    const { resource, workload } = this.#planned;
    const current = await this.#inspection.inventory.find(resource, identityOf(workload));
    if (current === undefined) throw new UnsafeError('It has been deleted.');
    return current;
  }

  #pods(): Promise<Pod[]> {
    const workload: Workload = this.#planned.workload;
    const { namespace } = identityOf(workload);
    const labels = readLabelSelector(workload.spec?.selector);
    return listAll(this.#inspection.inventory, { resource: pods, namespace, labels });
  }

  async #budgets(): Promise<DisruptionBudget[]> {
    const { workload } = this.#planned;
    return listBudgetsCovering(this.#inspection.inventory, workload, [
      templateOf(workload),
      ...(await this.#pods()),
    ]);
  }
}

function isReady(pod: Pod): boolean {
  const conditions = itemsOf(pod.status?.conditions);
  return (
    !isTerminating(pod) &&
    conditions.some(({ type, status }) => type === 'Ready' && status === 'True')
  );
}
