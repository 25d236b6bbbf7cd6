/** Adds to a scanned owner what decides whether its pods can be restarted safely. */
import { ForbiddenError, orForbidden } from '../cluster/api-errors.js';
import { listAll, type Inventory } from '../cluster/inventory.js';
import { nodeSource } from '../cluster/nodes.js';
import type { Reader } from '../cluster/source.js';
import { carriedSlice } from '../features/slice/keys.js';
import type { Tenant } from '../installation/tenant/tenant.js';
import { valueAt } from '../kube/json.js';
import { namespacedResource, scaleOf, type Resource } from '../kube/resources.js';
import { asNumber } from '../kube/unchecked.js';
import { podKindOf, templateOf } from '../kube/workloads.js';
import type { Clock } from '../runtime/clock.js';
import { disruptionBudgetOf, disruptionBudgets, type DisruptionBudget } from './budgets.js';
import { ROLLING_KINDS } from './rollout.js';
import { hasDrift, isBare, objectsOf, type ScannedOwner } from './scan.js';
import { findSurgeObstacle } from './surge.js';

export interface ObservedOwner extends ScannedOwner {
  /** Those that select its pods. Undefined if the user may not list them. */
  readonly budgets: readonly DisruptionBudget[] | undefined;
  /** Those of its pods' nodes that are not ready. */
  readonly downNodes: readonly string[];
  /** Why a new pod could not start while the old one runs. */
  readonly surgeObstacle?: string | undefined;
  /** Its template lacks the keys, and this refusal kept a tenant from learning whether it should have them. */
  readonly templateDoubt?: string | undefined;
  /** For an owner with no `workload`: how many pods it wants, if it says. */
  readonly replicas?: number | undefined;
  /** For such an owner: how many pods have been ready for its `minReadySeconds`, if it has any. */
  readonly available?: number | undefined;
  /** Only `repair` looks for this: another workload that is rolling under one of its budgets. */
  readonly rollingNeighbour?: { readonly title: string; readonly budget: string } | undefined;
  /** Its slice reports addresses, and this run of `repair` has yet to see it give one. */
  readonly awaitsFirstAddress?: boolean;
}

/** Reads each thing once, so take a new one to look again. What the user may not read counts as no obstacle. */
export class Observer {
  readonly #inventory: Inventory;
  readonly #reader: Reader;
  readonly #clock: Clock;
  readonly #tenant: Tenant | undefined;
  readonly #budgets = new Map<string | undefined, Promise<DisruptionBudget[] | undefined>>();
  #mayReadNodes = true;

  constructor({
    inventory,
    reader,
    clock,
    tenant,
  }: {
    inventory: Inventory;
    reader: Reader;
    clock: Clock;
    tenant?: Tenant | undefined;
  }) {
    this.#tenant = tenant;
    this.#clock = clock;
    this.#inventory = inventory;
    this.#reader = reader;
  }

  async observe(scanned: ScannedOwner): Promise<ObservedOwner> {
    const budgets = (await this.#listBudgets(scanned.namespace))?.filter((budget) =>
      objectsOf(scanned).some(({ labels }) => budget.selects(labels)),
    );
    if (isBare(scanned)) return { ...scanned, budgets, downNodes: [] };
    return {
      ...scanned,
      budgets,
      downNodes: await this.#findDownNodes(scanned),
      surgeObstacle: hasDrift(scanned) ? await findSurgeObstacle(this.#reader, scanned) : undefined,
      templateDoubt: await this.#findTemplateDoubt(scanned),
      ...(scanned.workload ? {} : await this.#readCustomOwner(scanned)),
    };
  }

  async #findTemplateDoubt({
    namespace,
    workload,
    pods,
  }: ScannedOwner): Promise<string | undefined> {
    const resource = workload && podKindOf(workload)?.resource;
    const mayNeedKeys =
      ROLLING_KINDS.some((kind) => kind === resource) &&
      carriedSlice(templateOf(workload)) === undefined &&
      pods.some(({ slice }) => slice !== undefined && slice.state !== 'excluded');
    return mayNeedKeys ? this.#tenant?.whyTemplatesAreUnjudged(namespace) : undefined;
  }

  /** Once a second namespace is asked for, many are likely to be, so all are listed together. */
  async #listBudgets(namespace: string): Promise<DisruptionBudget[] | undefined> {
    const isAnother = this.#budgets.size > 0 && !this.#budgets.has(namespace);
    const everywhere = isAnother ? await this.#listBudgetsIn(undefined) : undefined;
    const budgets = everywhere ?? (await this.#listBudgetsIn(namespace));
    return budgets?.filter((budget) => budget.namespace === namespace);
  }

  #listBudgetsIn(namespace: string | undefined): Promise<DisruptionBudget[] | undefined> {
    const budgets =
      this.#budgets.get(namespace) ??
      orForbidden(listAll(this.#inventory, { resource: disruptionBudgets, namespace })).then(
        (all) => (all instanceof ForbiddenError ? undefined : all.map(disruptionBudgetOf)),
      );
    this.#budgets.set(namespace, budgets);
    return budgets;
  }

  async #findDownNodes({ pods }: ScannedOwner): Promise<string[]> {
    const down: string[] = [];
    for (const name of new Set(pods.flatMap(({ node }) => node ?? []))) {
      if (!this.#mayReadNodes) break;
      const node = await orForbidden(this.#reader.get(nodeSource, { name }));
      if (node instanceof ForbiddenError) this.#mayReadNodes = false;
      else if (node?.notReady) down.push(name);
    }
    return down;
  }

  /** Custom controllers, such as Argo Rollouts and OpenKruise, give `minReadySeconds` its usual name. */
  async #readCustomOwner({
    namespace,
    owner,
    pods,
  }: ScannedOwner): Promise<Pick<ObservedOwner, 'replicas' | 'available'>> {
    const resource = scaleOf(owner.apiVersion, owner.kind);
    if (resource === undefined || pods.some((pod) => pod.runsToCompletion)) return {};
    const whole = namespacedResource(owner.apiVersion, owner.kind, resource.plural);
    const readSpec = async (from: Resource, field: string): Promise<number | undefined> => {
      const found = await orForbidden(this.#inventory.find(from, { namespace, name: owner.name }));
      return found instanceof ForbiddenError ? undefined : asNumber(valueAt(found, 'spec', field));
    };
    const replicas = await readSpec(resource, 'replicas');
    const seconds = await readSpec(whole, 'minReadySeconds');
    if (!seconds) return { replicas };
    const latest = this.#clock.now() - seconds * 1000;
    const available = pods.filter((pod) => pod.ready && !pod.terminating && pod.since <= latest);
    return { replicas, available: available.length };
  }
}
