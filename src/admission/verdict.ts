import type { PatchOperation } from '../kube/json-patch.js';
import type { StringMap } from '../kube/json.js';
import type { KubeObject } from '../kube/objects.js';
import type { Reason } from '../runtime/reasons.js';
import type { Mode } from './hook.js';
import type { Outcome, Warning } from './outcome.js';
import { applyEdits, MalformedObjectError, type Patched } from './patch.js';
import { engineReasons } from './reasons.js';

/** What became of one feature's outcome. */
export interface Verdict {
  readonly feature: string;
  /** `audited`: there is a patch, and it was not sent. */
  readonly result: 'patched' | 'audited' | 'skipped';
  readonly reason: Reason;
  readonly message: string;
  readonly remedy: string | undefined;
  readonly operations: readonly PatchOperation[];
  /** Ready for kubectl: one line each. */
  readonly warnings: readonly string[];
  /** What kept the feature from deciding, if anything did. */
  readonly error: unknown;
  readonly logFields?: StringMap | undefined;
}

/** Once a request's warnings are long in total, the API server cuts each to this length. */
const MAX_WARNING_LENGTH = 256;

/** Carries out an outcome, and returns the object that the next hook sees. */
export function settle(
  feature: string,
  mode: Mode,
  outcome: Outcome,
  object: KubeObject,
): { verdict: Verdict; object: KubeObject } {
  let patched: Patched = { object, operations: [] };
  try {
    if (outcome.edits) patched = applyEdits(object, outcome.edits);
  } catch (error) {
    if (!(error instanceof MalformedObjectError)) throw error;
    return settle(
      feature,
      mode,
      { reason: engineReasons['malformed-object'], detail: `${error.message}.` },
      object,
    );
  }
  const { reason, detail, remedy = reason.remedy } = outcome;
  const { operations } = patched;
  const result = operations.length === 0 ? 'skipped' : mode === 'enforce' ? 'patched' : 'audited';
  const own = result === 'audited' ? [auditWarning(outcome)] : reason.warn ? [outcome] : [];
  const warnings = [...own, ...(outcome.warnings ?? [])].map((warning) =>
    formatWarning(feature, warning),
  );
  return {
    verdict: {
      feature,
      result,
      reason,
      message: detail ?? reason.summary,
      remedy,
      operations,
      warnings,
      error: outcome.error,
      // Present, so that a copy which fills it in keeps the shape. V8 makes a new hidden class for each copy that adds a key.
      logFields: undefined,
    },
    object: result === 'patched' ? patched.object : object,
  };
}

/** Whether `text` holds a warning of this feature's and, if one is given, with this reason code. */
export function isWarningFor(text: string, feature: string, code?: string): boolean {
  return text.includes(`berth ${feature} (${code === undefined ? '' : `${code})`}`);
}

/** The parts of a warning of Berth's. Undefined for anybody else's. */
export function parseWarning(
  text: string,
): { feature: string; code: string; detail: string } | undefined {
  const [, feature, code, detail = ''] = /^berth ([\w-]+) \(([\w-]+)\): (.*)$/.exec(text) ?? [];
  return feature && code ? { feature, code, detail } : undefined;
}

function auditWarning({ reason, detail = reason.summary }: Outcome): Warning {
  return { reason, detail: `Not applied in audit mode: ${detail}` };
}

/** Warnings travel in an HTTP header, and the API server drops one with a control character in it. */
function formatWarning(feature: string, { reason, detail }: Warning): string {
  const text = `berth ${feature} (${reason.code}): ${detail ?? reason.summary}`;
  const short =
    text.length > MAX_WARNING_LENGTH ? `${text.slice(0, MAX_WARNING_LENGTH - 3)}...` : text;
  return short.replace(/[\p{Cc}\p{Cs}]/gu, ' ');
}
