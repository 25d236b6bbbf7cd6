/** One owner in a real cluster. */
import { applyEdits } from '../admission/patch.js';
import { ApiError, hasStatus } from '../cluster/api-errors.js';
import { objectPath } from '../cluster/api-paths.js';
import type { Reader } from '../cluster/source.js';
import { loadChain, loadMesh } from '../drift/findings.js';
import { Observer, type ObservedOwner } from '../drift/observe.js';
import { scanOwner } from '../drift/scan.js';
import { identityOf } from '../kube/metadata.js';
import type { KubeObject } from '../kube/objects.js';
import { pods } from '../kube/resources.js';
import { podKindOf } from '../kube/workloads.js';
import { DryRun, patchOf, type LiveInspection } from './dry-run.js';
import { restoredFieldsOf } from './field-ownership.js';
import type { FirstReports } from './first-reports.js';
import { listWorkloads, rollingNeighbourOf } from './neighbours.js';
import type { OwnerClient } from './reconcile.js';
import { editsOf, type Action } from './step.js';

/** Kubernetes takes most of a minute to call a node down, and a DaemonSet may have thousands to read. */
const NODES_FRESH_MS = 5000;

export class LiveOwnerClient implements OwnerClient {
  readonly #inspection: LiveInspection;
  readonly #subject: ObservedOwner;
  readonly #warnings: Set<string>;
  readonly #firstReports: FirstReports;
  #nodes: { readonly reader: Reader; readonly readAt: number } | undefined;
  /** The workload as it was before the last write. */
  #unwritten: KubeObject | undefined;
  #hasBudget: boolean;

  constructor(
    inspection: LiveInspection,
    subject: ObservedOwner,
    warnings: Set<string>,
    firstReports: FirstReports,
  ) {
    this.#firstReports = firstReports;
    this.#inspection = inspection;
    this.#subject = subject;
    this.#hasBudget = Boolean(subject.budgets?.length);
    this.#warnings = warnings;
  }

  async observe(): Promise<ObservedOwner | undefined> {
    const fresh = this.#afresh();
    const { namespace } = this.#subject;
    // Before the budgets, so that they have counted a rollout that is seen to be over.
    const workloads = this.#hasBudget ? await listWorkloads(fresh.inventory, namespace) : undefined;
    const scanned = await scanOwner(fresh, this.#subject);
    const now = fresh.clock.monotonic();
    const isFresh = this.#nodes && now - this.#nodes.readAt < NODES_FRESH_MS;
    const nodes = (isFresh && this.#nodes) || { reader: fresh.reader, readAt: now };
    // A reader remembers a failure too, so it is kept only once it has served.
    this.#nodes = undefined;
    const observer = new Observer({ ...fresh, reader: nodes.reader });
    const observed = scanned && (await observer.observe(scanned));
    this.#nodes = nodes;
    if (observed === undefined) return undefined;
    this.#hasBudget = Boolean(observed.budgets?.length);
    if (this.#hasBudget && workloads === undefined) return this.observe();
    return this.#firstReports.awaitedIn(
      { ...observed, rollingNeighbour: rollingNeighbourOf(observed, workloads ?? []) },
      await loadMesh(fresh, namespace),
      now,
      (await loadChain(fresh, namespace))?.slice,
    );
  }

  async take(action: Action, observed: ObservedOwner): Promise<void> {
    const { workload = {} } = observed;
    if (action.type === 'disown') return this.#disown(workload);
    const dryRun = new DryRun(this.#afresh(), observed, this.#warnings);
    if (action.type === 'evict') {
      await dryRun.replacement(action.pod.name);
      await this.#assertUnchanged(observed);
      return this.#evict(action, observed);
    }
    const edits = editsOf(action, workload);
    const write =
      action.type === 'roll'
        ? await dryRun.rollout(edits)
        : patchOf(workload, applyEdits(workload, edits).operations);
    this.#unwritten = workload;
    await this.#inspection.transport.json(write);
  }

  async #disown(workload: KubeObject): Promise<void> {
    const value = restoredFieldsOf(workload, this.#unwritten);
    await this.#inspection.transport.json(
      patchOf(workload, [{ op: 'replace', path: '/metadata/managedFields', value }]),
    );
  }

  /** An eviction has no precondition on the pod's owner, which may have been scaled during the dry run. */
  async #assertUnchanged({ workload }: ObservedOwner): Promise<void> {
    const resource = workload && podKindOf(workload)?.resource;
    if (!resource) return;
    const current = await this.#afresh().inventory.find(resource, identityOf(workload));
    if (current?.metadata?.generation !== workload.metadata?.generation)
      throw new ApiError(409, 'the workload has changed since it was read');
  }

  async #evict(
    { pod, serves }: Extract<Action, { type: 'evict' }>,
    { namespace, budgets = [] }: ObservedOwner,
  ): Promise<void> {
    const { name, uid, resourceVersion } = pod;
    const { transport } = this.#inspection;
    const path = objectPath(pods, { namespace, name });
    // A pod that was not ready goes only if it has not changed since.
    const deleteOptions = { preconditions: serves ? { uid } : { uid, resourceVersion } };
    const value = { apiVersion: 'policy/v1', kind: 'Eviction', metadata: { name }, deleteOptions };
    const type = 'application/json';
    try {
      await transport.json({ method: 'POST', path: `${path}/eviction`, body: { type, value } });
    } catch (error) {
      if (hasStatus(error, 404)) return;
      // A budget that is short of ready pods keeps its unready ones too, and so would never recover.
      const isKeptByBudget = !serves && budgets.length > 0 && hasStatus(error, 429, 500);
      if (!isKeptByBudget) throw error;
      await transport.json({ method: 'DELETE', path, body: { type, value: deleteOptions } });
    }
  }

  #afresh(): LiveInspection {
    return { ...this.#inspection.afresh(), transport: this.#inspection.transport };
  }
}
