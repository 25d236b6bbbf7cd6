import type { Outcome } from '../../admission/outcome.js';
import { remove, set, type Edit } from '../../admission/patch.js';
import { engineReasons } from '../../admission/reasons.js';
import type { AdmissionRequest } from '../../admission/request.js';
import type { Trace } from '../../admission/trace.js';
import { jsonEqual } from '../../kube/json.js';
import { allowsLabel, readLabelSelector, type LabelSelector } from '../../kube/label-selector.js';
import { controllerOf, displayName, labelOf } from '../../kube/metadata.js';
import type { Workload } from '../../kube/objects.js';
import { asString } from '../../kube/unchecked.js';
import { TEMPLATE_PATH, templateOf } from '../../kube/workloads.js';
import {
  carriedSlice,
  forbiddenLabel,
  injectionEdits,
  removalEdits,
  SLICE_LABEL,
  sliceLabels,
} from './keys.js';
import { hostNetworkWarnings } from './pod.js';
import { reasons } from './reasons.js';

const TOP_LEVEL_LABEL = ['metadata', 'labels', SLICE_LABEL] as const;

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
  const forbidden = forbiddenLabel(selectorOf(workload), sliceLabels(slice));
  if (!trace.check('the selector would still match the template', forbidden === undefined)) {
    return {
      reason: reasons['selector-conflict'],
      detail: `Its selector forbids ${forbidden}, so its pods stay off slice ${slice}. Recreate it with another selector.`,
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
  const warnings = hostNetworkWarnings(template);
  return { reason: reasons.injected, detail: `Joins slice ${slice}.`, edits, warnings };
}

/**
 * The outcome that replaces an injection when the template is not Berth's to change. An operator
 * would revert the change for ever, and the pods are injected as they are created anyway.
 */
export function leaveTemplate(
  { object, oldObject }: AdmissionRequest,
  { reason }: Outcome,
  templates: boolean,
  trace: Trace,
): Outcome | undefined {
  if (reason !== reasons.injected && reason !== reasons['template-unchanged']) return undefined;
  // Letting the keys go from a template that has them would restart its pods.
  if (carriedSlice(templateOf(oldObject)) !== undefined) return undefined;
  if (!templates) {
    trace.check('slice.templates is on', false);
    return { reason: reasons['templates-off'] };
  }
  const owner = controllerOf(object);
  if (trace.check('no operator owns the workload', owner === undefined)) return undefined;
  return {
    reason: reasons['owned-by-operator'],
    detail: `${owner?.kind} ${owner?.name} owns it, so only its pods are injected.`,
  };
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
    (key) => !allowsLabel(selectorOf(workload), key, undefined),
  );
  const hasTopLevelLabel = labelOf(workload, SLICE_LABEL) !== undefined;
  return edits.length > 0 && hasTopLevelLabel ? [...edits, remove(TOP_LEVEL_LABEL)] : edits;
}

function changesTemplate(workload: Workload, stored: Workload | undefined): boolean {
  return !stored || !jsonEqual(workload.spec?.template, stored.spec?.template);
}

function selectorOf(workload: Workload): LabelSelector {
  return readLabelSelector(workload.spec?.selector);
}
