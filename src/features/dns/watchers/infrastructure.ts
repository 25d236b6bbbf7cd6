/** Nodes and Gateways publish no name of their own, but their addresses are read, so their annotations must not pass in silence. */

import type { NodeFacts } from '../../../cluster/nodes.js';
import { nodes } from '../../../kube/resources.js';
import { yieldToEventLoop } from '../../../runtime/event-loop.js';
import type { Problem } from '../problems.js';
import { directivesOf } from './external-dns.js';
import type { GatewayFacts } from './gateway.js';
import { hasOptedOut } from './node.js';
import type { Cache, WatcherScope } from './watcher.js';

export function nodeProblems(node: NodeFacts): Problem[] {
  if (hasOptedOut(node)) return [];
  const { name, uid, annotations } = node;
  const object = { resource: nodes, name, uid };
  return directivesOf(annotations, 'Node', false).warnings.map((each) => ({ ...each, object }));
}

export function gatewayProblems({ publisher }: GatewayFacts): Problem[] {
  const { warnings } = directivesOf(publisher?.annotations, 'Gateway', false);
  return warnings.map((each) => ({ ...each, object: publisher?.object }));
}

/** Keeps the reporter up to date with the problems of each object in the cache. */
export async function reportProblems<T>(
  kind: string,
  cache: Cache<T>,
  problemsOf: (object: T) => Problem[],
  reporter: WatcherScope['reporter'],
): Promise<void> {
  const refresh = (key: string): void => {
    const object = cache.get(key);
    reporter.set(`${kind}/${key}`, object ? problemsOf(object) : []);
  };
  cache.onChange(refresh);
  for (const key of [...cache.keys()]) {
    refresh(key);
    await yieldToEventLoop();
  }
}
