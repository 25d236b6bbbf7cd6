import { Reporter } from '../explain/explanation.js';
import { judgeRepository, type GateResult } from '../explain/gate/gate.js';
import type { Repository } from '../explain/gate/repository.js';
import type { ObjectReport } from '../explain/report.js';
import type { KubeObject } from '../kube/objects.js';
import { findingText, tallyText } from './explain/gate-text.js';
import { asText, notify } from './terminal.js';

/** The gate of `explain`, which follows each workload to its pods. */
export async function judge(repository: Repository, node: string | undefined): Promise<GateResult> {
  const reporter = new Reporter(repository.inspection, node);
  const reports = new Map<KubeObject, ObjectReport>();
  for (const object of repository.input) reports.set(object, await reporter.manifest(object));
  return judgeRepository(repository, reports, notify);
}

export function reportFindings(gate: GateResult): void {
  for (const finding of asText(gate.findings))
    notify(`warning: ${findingText(finding, (_style, text) => text).join('\n')}`);
  notify(tallyText(gate));
}
