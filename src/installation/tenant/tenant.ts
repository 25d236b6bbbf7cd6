/** The model's second source of facts, a namespace at a time, for a user who may not read the installation. */
import { MODE_LABEL } from '../../admission/rule.js';
import { isAllowed } from '../../cluster/access.js';
import { ForbiddenError, orForbidden } from '../../cluster/api-errors.js';
import type { Inventory } from '../../cluster/inventory.js';
import { namespaceSource, type NamespaceFacts } from '../../cluster/namespaces.js';
import type { Reader, Source } from '../../cluster/source.js';
import type { Config } from '../../config/schema.js';
import { sliceSource } from '../../features/slice/cluster-provider.js';
import { SLICE_LABEL } from '../../features/slice/keys.js';
import { chainOf, type Mesh } from '../../features/slice/mesh/chain.js';
import { ADDRESS_LABEL } from '../../features/slice/mesh/state.js';
import { sliceRule } from '../../features/slice/rule.js';
import { identityOf, labelOf, type Key } from '../../kube/metadata.js';
import type { KubeObject, Pod } from '../../kube/objects.js';
import { namespacedResource, namespaces, pods } from '../../kube/resources.js';
import { asString } from '../../kube/unchecked.js';
import type { UserCluster } from '../cluster.js';
import { probePod, readAmounts } from '../probe-pod.js';
import { placeOf, type Answer, type Place } from './answer.js';
import { askApiServer, causeOf, findRefusal, isPassedOver } from './ask.js';
import { deploymentOf, labelledLike, readSamples } from './samples.js';
import { readAddresses, readEvents } from './traces.js';

/** `repair` looks again several times a second, and each dry run goes through every webhook. */
const ANSWER_FRESH_MS = 2000;

const serviceAccounts = namespacedResource('v1', 'ServiceAccount', 'serviceaccounts');

/** Where the facts about some namespace came from, or what could not be observed there. */
export interface Note {
  readonly namespace?: string;
  readonly feature: string;
  readonly text: string;
  readonly isGap: boolean;
}

/** What outlasts one look at the cluster. */
export class TenantLog {
  readonly answers = new Map<string, { answer: Promise<Answer | undefined>; askedAt: number }>();
  /** By subject, so that a later look replaces an earlier one's. */
  readonly notes = new Map<string, readonly Note[]>();
}

export interface TenantOptions {
  readonly cluster: UserCluster;
  /** With the command's input laid over it. */
  readonly inventory: Inventory;
  readonly reader: Reader;
  readonly config: Config;
  /** False if `config` is only the defaults. */
  readonly knowsConfig: boolean;
  readonly log: TenantLog;
}

/** One look. What it has learned stands for as long as it does. */
export class Tenant {
  readonly knowsConfig: boolean;
  readonly #options: TenantOptions;
  readonly #answers = new Map<string, Promise<Answer | undefined>>();
  readonly #places = new Map<string, Promise<Place>>();
  readonly #passedOver = new Map<string, Promise<boolean>>();

  constructor(options: TenantOptions) {
    this.#options = options;
    this.knowsConfig = options.knowsConfig;
  }

  /** To this reader, a namespace in which Berth only audits has the label that asks for that. */
  readonly reader: Reader = {
    list: (source) => this.#options.reader.list(source),
    get: <T>(source: Source<T>, key: Key) =>
      source === namespaceSource
        ? (this.#readNamespace(key.name) as Promise<T>)
        : this.#options.reader.get(source, key),
  };

  notes(): Note[] {
    return [...this.#options.log.notes.values()].flat();
  }

  noteDenial(feature: string, { denial }: ForbiddenError): void {
    const note = { feature, text: `${feature} was not judged: ${denial}`, isGap: true };
    this.#options.log.notes.set(`denial of ${feature}`, [note]);
  }

  /** `slice` is the namespace's label. Undefined if it has none, or the user can read the facts themselves. */
  ask(namespace: string, slice: string | undefined): Promise<Answer | undefined> {
    if (slice === undefined) return Promise.resolve(undefined);
    return remembered(this.#answers, namespace, () => {
      const { cluster, log } = this.#options;
      const [last, askedAt] = [log.answers.get(`${namespace} ${slice}`), cluster.clock.monotonic()];
      if (last && askedAt - last.askedAt < ANSWER_FRESH_MS) return last.answer;
      const answer = this.#learn(namespace, slice);
      log.answers.set(`${namespace} ${slice}`, { answer, askedAt });
      return answer;
    });
  }

  /** `shared` has what the user could read of the mesh. */
  loadPlace(namespace: NamespaceFacts, shared: Mesh): Promise<Place> {
    return remembered(this.#places, namespace.name, async () => {
      const answer = await this.ask(namespace.name, namespace.labels[SLICE_LABEL]);
      if (answer === undefined) {
        const chain = chainOf(namespace, shared);
        const knowsLists = this.knowsConfig && shared.statuses !== undefined;
        const isAssumed = chain.membership === 'none' && !knowsLists;
        const text = `it has no label ${SLICE_LABEL}, and you may not read whether a slice lists it all the same`;
        if (isAssumed) this.#note(namespace.name, text);
        return { mesh: shared, chain: { ...chain, isAssumed } };
      }
      const { inventory } = this.#options.cluster;
      const addresses = await readAddresses(inventory, namespace.name, answer.slice);
      return placeOf(namespace, shared, answer, addresses);
    });
  }

  /** Whether the chart's selectors keep a pod or workload from Berth, where they let another through. */
  async isLeftOut(object: KubeObject, namespace: string): Promise<boolean> {
    const { injected, slice = '' } = (await this.#answers.get(namespace)) ?? {};
    if (injected === undefined) return false;
    const sent = labelledLike(object.kind === 'Pod' ? injected : deploymentOf(injected), object);
    const id = JSON.stringify([sent.kind, identityOf(sent).namespace, sent.metadata?.labels]);
    const { transport } = this.#options.cluster;
    return remembered(this.#passedOver, id, () => isPassedOver(transport, sent, slice));
  }

  /** A pod with its template's keys may get in where the probe pod does not. */
  async isRefused(pod: Pod): Promise<boolean> {
    return (await findRefusal(this.#options.cluster.transport, pod)) !== undefined;
  }

  /** Why this pod would be refused, in a namespace where a dry run has let another in. */
  async findRefusal(pod: Pod, namespace: string): Promise<string | undefined> {
    if ((await this.#answers.get(namespace))?.injected === undefined) return undefined;
    const refusal = await findRefusal(this.#options.cluster.transport, pod);
    const isBuiltIn = refusal instanceof ForbiddenError && refusal.isBuiltIn;
    const isExcused = isBuiltIn && (await this.#lacksOnlyAccount(pod, namespace));
    return refusal && !isExcused ? causeOf(refusal) : undefined;
  }

  /** The command's input may hold the pod's ServiceAccount, which is then created along with the workload. */
  async #lacksOnlyAccount(pod: Pod, namespace: string): Promise<boolean> {
    const { cluster, inventory } = this.#options;
    const { serviceAccountName, serviceAccount, ...spec } = pod.spec ?? {};
    const name = asString(serviceAccountName) || asString(serviceAccount) || 'default';
    const given = await orForbidden(inventory.find(serviceAccounts, { namespace, name }));
    if (given === undefined || given instanceof ForbiddenError) return false;
    const stored = await orForbidden(cluster.inventory.find(serviceAccounts, { namespace, name }));
    // Admission looks for the account before it judges the pod, so a missing one is the cause.
    if (!(stored instanceof ForbiddenError)) return stored === undefined;
    return !(await this.isRefused({ ...pod, spec }));
  }

  /** The refusal that kept this look from learning whether templates are injected. */
  async whyTemplatesAreUnjudged(namespace: string): Promise<string | undefined> {
    return this.knowsConfig ? undefined : (await this.#answers.get(namespace))?.workloadRefusal;
  }

  async #readNamespace(name: string): Promise<NamespaceFacts | undefined> {
    const namespace = await orForbidden(this.#options.reader.get(namespaceSource, { name }));
    if (namespace instanceof ForbiddenError) {
      this.#note(name, undefined, 'you may not get the Namespace');
      throw namespace;
    }
    if (namespace === undefined || this.knowsConfig) return namespace;
    const answer = await this.ask(name, namespace.labels[SLICE_LABEL]);
    const labels = { ...namespace.labels, [MODE_LABEL]: 'audit' };
    return answer?.audited ? { ...namespace, labels } : namespace;
  }

  async #learn(namespace: string, slice: string): Promise<Answer | undefined> {
    const { reader, config } = this.#options;
    if (!config.slice.enabled || config.excludeNamespaces.includes(namespace)) return undefined;
    if (config.slice.slices.some(({ name }) => name === slice)) return undefined;
    const key = { namespace: sliceSource.namespace, name: slice };
    const facts = await orForbidden(reader.get(sliceSource, key));
    const isReadable = !(facts instanceof ForbiddenError);
    if (isReadable && this.knowsConfig) return undefined;
    const obstacle = await this.#whyNoDryRun(namespace, slice);
    // A Slice that the user can read says more than Events do.
    if (obstacle && isReadable && facts) return undefined;
    const { cluster, inventory } = this.#options;
    const answer = obstacle
      ? { ...(await readEvents(cluster.inventory, namespace, slice)), gap: obstacle }
      : await askApiServer(
          cluster.transport,
          slice,
          probePod(namespace, {}, await readAmounts(cluster.inventory, namespace)),
          () => readSamples(inventory, namespace),
        );
    const addresses = isReadable ? '' : `, and addresses from the pods' label ${ADDRESS_LABEL}`;
    this.#note(
      namespace,
      `what is known of its slice comes from ${answer.source}${addresses}`,
      answer.gap,
    );
    return answer;
  }

  async #whyNoDryRun(namespace: string, slice: string): Promise<string | undefined> {
    const { transport, inventory } = this.#options.cluster;
    if (!(await isAllowed(transport, { verb: 'create', resource: pods, namespace })))
      return 'you may not create pods there, which a dry run needs';
    const stored = await inventory.find(namespaces, { name: namespace });
    return labelOf(stored, SLICE_LABEL) === slice
      ? undefined
      : `a dry run goes by the cluster, where it is not labelled for slice ${slice}`;
  }

  #note(namespace: string, source: string | undefined, gap?: string): void {
    const noteOf = (text: string | undefined, isGap: boolean): Note[] =>
      text === undefined ? [] : [{ namespace, feature: sliceRule.feature, text, isGap }];
    this.#options.log.notes.set(namespace, [...noteOf(source, false), ...noteOf(gap, true)]);
  }
}

function remembered<T>(known: Map<string, T>, key: string, learn: () => T): T {
  const value = known.get(key) ?? learn();
  known.set(key, value);
  return value;
}
