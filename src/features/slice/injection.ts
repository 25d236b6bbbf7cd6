import type { Outcome } from '../../admission/outcome.js';
import { remove, set, type Edit } from '../../admission/patch.js';
import { engineReasons } from '../../admission/reasons.js';
import type { Trace } from '../../admission/trace.js';
import { jsonEqual } from '../../kube/json.js';
import { allowsValue, readLabelSelector } from '../../kube/label-selector.js';
import { controllerOf, displayName, labelOf } from '../../kube/metadata.js';
import type { Pod, Workload } from '../../kube/objects.js';
import { asString } from '../../kube/unchecked.js';
import { TEMPLATE_PATH, templateOf } from '../../kube/workloads.js';
import {
  injectionEdits,
  removalEdits,
  SLICE_EXCLUDE_LABEL,
  SLICE_LABEL,
  sliceLabels,
} from './keys.js';
import { reasons } from './reasons.js';

const TOP_LEVEL_LABEL = ['metadata', 'labels', SLICE_LABEL] as const;

export function injectPod(pod: Pod, slice: string, trace: Trace): Outcome {
  const edits = injectionEdits(pod, [], slice);
  if (!trace.check(`the pod is not on slice ${slice} yet`, edits.length > 0)) {
    return { reason: reasons['already-injected'] };
  }
  // Relabelled, the pod could escape its controller's selector, which would then create it without end.
  const conflict = Object.entries(sliceLabels(slice)).find(
    ([key, value]) => (labelOf(pod, key) ?? value) !== value,
  );
  const owner = conflict && controllerOf(pod);
  trace.check("no label that the pod's controller set would change", owner === undefined);
  if (conflict && owner) {
    const [key, value] = conflict;
    return {
      reason: reasons['label-conflict'],
      detail: `Its ${owner.kind} set ${key}=${labelOf(pod, key)}, and the slice needs ${value}.`,
    };
  }
  return injected(pod, slice, edits);
}

/** `stored` is the workload before this write, on UPDATE. */
export function injectWorkload(
  workload: Workload,
  stored: Workload | undefined,
  slice: string,
  trace: Trace,
): Outcome {
  const template = templateOf(workload);
  if (template === undefined) {
    return {
      reason: engineReasons['malformed-object'],
      detail: 'spec.template is missing, or is not a map.',
    };
  }
  const edits = injectionEdits(template, TEMPLATE_PATH, slice);
  const mayChange = changesTemplate(workload, stored);
  if (mayChange && labelOf(workload, SLICE_LABEL) !== slice)
    edits.push(set(TOP_LEVEL_LABEL, slice));
  if (!trace.check(`the workload is not on slice ${slice} yet`, edits.length > 0)) {
    return { reason: reasons['already-injected'] };
  }
  const conflict = Object.entries(sliceLabels(slice)).find(
    ([key, value]) => !selectorAllows(workload, key, value),
  );
  trace.check('the selector would still match the template', conflict === undefined);
  if (conflict) {
    return {
      reason: reasons['selector-conflict'],
      detail: `Its selector forbids ${conflict.join('=')}. Put ${SLICE_EXCLUDE_LABEL}=true on its template, or its pods may be recreated without end.`,
    };
  }
  if (!trace.check('the write creates or changes the template', mayChange)) {
    const namespace = asString(workload.metadata?.namespace);
    const name = `${asString(workload.kind)?.toLowerCase()}/${displayName(workload)}`;
    return {
      reason: reasons['template-unchanged'],
      detail: `To join slice ${slice}, run: kubectl rollout restart ${name}${namespace ? ` -n ${namespace}` : ''}`,
    };
  }
  return injected(template, slice, edits);
}

/** Takes an excluded template off its slice, if this write starts a rollout anyway. */
export function withdrawWorkload(
  workload: Workload,
  stored: Workload | undefined,
): Outcome | undefined {
  const edits = changesTemplate(workload, stored) ? withdrawalEdits(workload) : [];
  return edits.length > 0 ? { reason: reasons.withdrawn, edits } : undefined;
}

/** A label that the selector needs stays. Without the annotations it joins no network. */
export function withdrawalEdits(workload: Workload): Edit[] {
  const template = templateOf(workload);
  const edits = removalEdits(
    template,
    TEMPLATE_PATH,
    (key) => !selectorAllows(workload, key, undefined),
  );
  const hasTopLevelLabel = labelOf(workload, SLICE_LABEL) !== undefined;
  return edits.length > 0 && hasTopLevelLabel ? [...edits, remove(TOP_LEVEL_LABEL)] : edits;
}

function injected(pod: Pod, slice: string, edits: Edit[]): Outcome {
  const warnings = pod.spec?.hostNetwork === true ? [{ reason: reasons['host-network'] }] : [];
  return { reason: reasons.injected, detail: `Joins slice ${slice}.`, edits, warnings };
}

function changesTemplate(workload: Workload, stored: Workload | undefined): boolean {
  return !stored || !jsonEqual(workload.spec?.template, stored.spec?.template);
}

function selectorAllows(workload: Workload, key: string, value: string | undefined): boolean {
  return readLabelSelector(workload.spec?.selector).every(
    (requirement) => requirement.key !== key || allowsValue(requirement, value),
  );
}
