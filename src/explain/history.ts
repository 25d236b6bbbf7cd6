/** What really happened to an object: Berth's Events on it, and the health of the controllers that act on it. */
import type * as api from '@kubernetes/client-node';
import { engineReasons } from '../admission/reasons.js';
import { ForbiddenError, orForbidden } from '../cluster/api-errors.js';
import { listAll } from '../cluster/inventory.js';
import { ENDED_ANNOTATION, EVENT_SOURCE, TOPIC_ANNOTATION } from '../controller/events.js';
import { reasons as dnsReasons } from '../features/dns/reasons.js';
import { reasons as enrichmentReasons } from '../features/enrichment/reasons.js';
import { reasons as selectionReasons } from '../features/selection/reasons.js';
import type { UserCluster } from '../installation/cluster.js';
import {
  readLeadership,
  type ControllerState,
  type Leadership,
} from '../installation/controllers.js';
import { annotationOf, identityOf } from '../kube/metadata.js';
import type { KubeObject } from '../kube/objects.js';
import { events as eventResource } from '../kube/resources.js';
import { asString, type Unchecked } from '../kube/unchecked.js';
import type { EventReport, FeatureReport, History, ObjectReport } from './report.js';

type Event = Unchecked<api.CoreV1Event>;

/** With these, a controller has looked at the object and has nothing to do for it. */
const UNCONCERNED = [
  ...Object.values(engineReasons).filter((reason) => reason !== engineReasons.unknown),
  dnsReasons['dns-no-names'],
  selectionReasons['not-provisionable'],
].map(({ code }): string => code);

/** Reads the Lease once, however many objects are explained. */
export class HistoryReader {
  readonly #cluster: UserCluster;
  #leadership: Promise<Leadership | undefined | Error> | undefined;

  constructor(cluster: UserCluster) {
    this.#cluster = cluster;
  }

  /** A manifest has no past, but a controller that is down would not act on it either. */
  async ofManifest(report: ObjectReport): Promise<History | undefined> {
    const controllers = await this.#readControllers(report);
    return controllers.length > 0 ? { controllers } : undefined;
  }

  /** `podUids` are a workload's pods. */
  async ofStored(
    report: ObjectReport,
    object: KubeObject,
    podUids: readonly string[],
  ): Promise<History> {
    const { namespace, uid } = identityOf(object);
    // By uid, so that an earlier object of the same name does not count.
    const uids = new Set([uid, ...podUids]);
    const fields = [
      { field: 'source', value: EVENT_SOURCE },
      ...(uids.size === 1 ? [{ field: 'involvedObject.uid', value: uid }] : []),
    ];
    const { inventory, clock } = this.#cluster;
    const listed: Event[] | ForbiddenError = await orForbidden(
      listAll(inventory, { resource: eventResource, namespace, fields }),
    );
    const controllers = await this.#readControllers(report);
    if (listed instanceof ForbiddenError) return { events: null, controllers };
    const own = listed.filter((event) => uids.has(asString(event.involvedObject?.uid) ?? ''));
    const leadership = controllers.length > 0 ? await this.#readLeadership() : undefined;
    const leaderSince = leadership instanceof Error ? undefined : leadership?.leader?.since;
    return { events: eventReportsOf(own, clock.now(), leaderSince), controllers };
  }

  async #readControllers(report: ObjectReport): Promise<ControllerState[]> {
    const names = [...new Set(controllersFor(report))];
    if (names.length === 0) return [];
    const leadership = await this.#readLeadership();
    return names.map((name) => {
      const unseen = { name, lastSuccess: null, failures: [] };
      if (leadership instanceof Error) {
        const message = `Its health is not known, because ${leadership.message}.`;
        return { ...unseen, state: 'unknown', message };
      }
      const message = 'It is turned off in the installed configuration.';
      const found = leadership?.controllers.find((each) => each.name === name);
      return found ?? { ...unseen, state: 'not-running', message };
    });
  }

  #readLeadership(): Promise<Leadership | undefined | Error> {
    const { configuration } = this.#cluster.installation;
    return (this.#leadership ??=
      configuration instanceof Error
        ? Promise.resolve(new Error('the installed configuration could not be read'))
        : orForbidden(readLeadership(this.#cluster, configuration), "read Berth's Lease"));
  }
}

/** A feature's controller has the feature's name. */
function controllersFor({ features, pods }: ObjectReport): string[] {
  const isForController = ({ mode, reason }: FeatureReport): boolean =>
    mode === 'explain'
      ? !UNCONCERNED.includes(reason)
      : reason === enrichmentReasons['left-to-controller'].code;
  return [
    ...features.filter(isForController).map(({ feature }) => feature),
    ...pods.flatMap(controllersFor),
  ];
}

export function eventReportsOf(
  events: readonly Event[],
  now: number,
  leaderSince = NaN,
): EventReport[] {
  const timeOf = (event: Event): number => Date.parse(asString(event.lastTimestamp) ?? '') || 0;
  const versionOf = (event: Event): number => Number(asString(event.metadata?.resourceVersion));
  // A timestamp has whole seconds, and one pod can get two answers in a second.
  const sorted = events.toSorted((a, b) => timeOf(a) - timeOf(b) || versionOf(a) - versionOf(b));
  const topicOf = (event: Event): unknown => {
    const topic = annotationOf(event, TOPIC_ANNOTATION);
    return topic === undefined ? event : `${asString(event.involvedObject?.uid)} ${topic}`;
  };
  const latest = new Map(sorted.map((event) => [topicOf(event), event]));
  const standingOf = (event: Event): EventReport['standing'] => {
    if (annotationOf(event, ENDED_ANNOTATION) || latest.get(topicOf(event)) !== event)
      return 'over';
    return timeOf(event) + 1000 <= leaderSince ? 'earlier-leader' : 'latest';
  };
  return sorted.map((event) => ({
    object: {
      kind: asString(event.involvedObject?.kind) ?? '',
      name: asString(event.involvedObject?.name) ?? '',
    },
    type: asString(event.type) ?? '',
    reason: asString(event.reason) ?? '',
    message: asString(event.message) ?? '',
    ageSeconds: Math.max(Math.floor((now - timeOf(event)) / 1000), 0),
    standing: standingOf(event),
  }));
}
