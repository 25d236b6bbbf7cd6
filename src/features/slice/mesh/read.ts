import { ForbiddenError, orForbidden } from '../../../cluster/api-errors.js';
import type { Reader } from '../../../cluster/source.js';
import type { Mode } from '../../../admission/hook.js';
import type { Clock } from '../../../runtime/clock.js';
import { configuredSlicesOf, type ConfiguredSlice } from '../cluster-provider.js';
import type { Mesh } from './chain.js';
import { injectorSource } from './injector.js';
import { sliceStatusSource } from './slice-status.js';

interface MeshSettings {
  readonly excludeNamespaces: readonly string[];
  readonly slice: {
    readonly enabled: boolean;
    readonly mode: Mode;
    readonly slices: readonly ConfiguredSlice[];
  };
}

/** Two lists. What the user may not list is left unknown. */
export async function readMesh(
  reader: Reader,
  { excludeNamespaces, slice: { enabled, mode, slices } }: MeshSettings,
  clock: Clock,
): Promise<Mesh> {
  const [statuses, injectors] = enabled
    ? await Promise.all([
        orForbidden(reader.list(sliceStatusSource)),
        orForbidden(reader.list(injectorSource)),
      ])
    : [[], []];
  const listed = statuses instanceof ForbiddenError ? undefined : statuses;
  const objects = (listed ?? []).map(({ name, facts }) => [name, facts] as const);
  return {
    enabled,
    mode,
    excludeNamespaces,
    slices: new Map([...objects, ...configuredSlicesOf(slices)]),
    statuses: listed && new Map(listed.map((status) => [status.name, status])),
    injectors: injectors instanceof ForbiddenError ? undefined : injectors.flat(),
    // After the lists, from which a cluster's clock learns the API server's time.
    now: clock.now(),
  };
}
