import {
  applyEdits,
  remove,
  type Edit,
  type EditPath,
  type Patched,
} from '../../admission/patch.js';
import { isObject, valueAt, type Path } from '../../kube/json.js';
import type { KubeObject } from '../../kube/objects.js';
import { podKindOf, TEMPLATE_PATH } from '../../kube/workloads.js';
import { removalEdits } from './keys.js';
import { unmarkingEdits } from './policy-pods.js';
import { withdrawalEdits } from './workload.js';

/** Takes the slice keys off a pod or a workload's template, with any map that they leave empty. */
export function undoInjection(object: KubeObject): Patched {
  const edits = editsFor(object);
  const bare = applyEdits(object, edits);
  const maps = edits.map(({ path }) => path.slice(0, -1) as Path as EditPath);
  const emptied = maps.filter((path) => {
    const map = valueAt(bare.object, ...path);
    return isObject(map) && Object.keys(map).length === 0;
  });
  const tidy = applyEdits(bare.object, emptied.map(remove));
  return { object: tidy.object, operations: [...bare.operations, ...tidy.operations] };
}

function editsFor(object: KubeObject): Edit[] {
  const template = podKindOf(object)?.template;
  if (template === TEMPLATE_PATH) return withdrawalEdits(object);
  if (template?.length !== 0) return [];
  return [...removalEdits(object, [], () => false), ...unmarkingEdits(object)];
}
