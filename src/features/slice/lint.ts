import type { Lint } from '../feature.js';
import type { ConfiguredSlice } from './cluster-provider.js';

/** What is legal in `slice.slices`, but cannot be what was meant. */
export function lintSlices(
  slices: readonly ConfiguredSlice[],
  excluded: ReadonlySet<string>,
): Lint[] {
  const found: Lint[] = [];
  const firstSliceOf = new Map<string, string>();
  for (const [index, { name, namespaces, namespaceSelector }] of slices.entries()) {
    if (namespaces.length === 0 && namespaceSelector === undefined)
      found.push({
        path: ['slices', index],
        message: `slice ${name} has no namespaces, so nothing can join it`,
      });
    for (const [position, namespace] of namespaces.entries()) {
      const path = ['slices', index, 'namespaces', position];
      const other = firstSliceOf.get(namespace);
      if (excluded.has(namespace))
        found.push({
          path,
          message: `${namespace} is in excludeNamespaces, so its pods never join`,
        });
      if (other === undefined) firstSliceOf.set(namespace, name);
      else if (other === name) found.push({ path, message: `${namespace} is listed twice` });
      else
        found.push({
          path,
          message: `${namespace} is in slice ${other} too, and can be on only one`,
        });
    }
  }
  return found;
}
