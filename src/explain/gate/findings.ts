/** What `--strict` fails for. */
import { parseWarning } from '../../admission/verdict.js';
import { reasons } from '../../features/slice/reasons.js';
import type { Location } from '../../files/locator.js';
import type { Path } from '../../kube/json.js';
import type { KubeObject } from '../../kube/objects.js';
import type { Reason } from '../../runtime/reasons.js';
import { isBroken, type ChainReport } from '../chain.js';
import type { FeatureReport, ObjectReport } from '../report.js';

export interface Objection {
  readonly reason: string;
  readonly message: string;
  readonly remedy: string | undefined;
}

/** An objection to the value at `path` in an object that was loaded from a file. */
export interface Fault extends Objection {
  readonly object: KubeObject;
  readonly path: Path;
}

/** This is also the shape of `-o json`. */
export interface GateFinding extends Objection, Location {
  readonly kind: string;
  readonly namespace: string | undefined;
  readonly name: string;
}

export function faultOf(object: KubeObject, path: Path, reason: Reason, message: string): Fault {
  return { object, path, reason: reason.code, message, remedy: reason.remedy };
}

/** The broken links and the warnings of an object and its pods, one for each reason. */
export function objectionsOf(report: ObjectReport): Objection[] {
  const { features, binding, pods, chains = [], members = [] } = report;
  const all = [
    ...[...chains, ...members.flatMap((member) => member.chains)]
      .filter(isBroken)
      .map(brokenLinkOf),
    ...[...features, ...(binding?.features ?? [])].flatMap(warningsOf),
    ...pods.flatMap(objectionsOf),
  ];
  return all.filter(
    ({ reason }, index) => all.findIndex((each) => each.reason === reason) === index,
  );
}

/** A chain's remedy for these is a kubectl command, and in a repository it is the file that must change. */
const LABEL_REASONS = [reasons['namespace-not-labelled'], reasons['mesh-skips-namespace']];

export function brokenLinkOf({ problem, state = 'missed', links }: ChainReport): Objection {
  if (problem === undefined)
    return { reason: state, message: `Not true: ${links.at(-1)?.text}.`, remedy: undefined };
  const remedy = LABEL_REASONS.find(({ code }) => code === problem.reason)?.remedy;
  return { ...problem, remedy: remedy ?? problem.remedy };
}

function warningsOf({ warnings, reason, remedy }: FeatureReport): Objection[] {
  return warnings.map((warning) => {
    const { code = reason, detail = warning } = parseWarning(warning) ?? {};
    return { reason: code, message: detail, remedy: code === reason ? remedy : undefined };
  });
}
