/** The gate's findings, in the form `file:line: ...` that editors and CI systems link. */
import type { GateFinding } from '../../explain/gate/findings.js';
import type { GateResult } from '../../explain/gate/gate.js';
import { formatLocation } from '../../files/locator.js';
import type { Paint } from '../terminal.js';
import { remedyText, section, titleOf } from './parts.js';

export function findingText(finding: GateFinding, paint: Paint): string[] {
  const { reason, message, remedy } = finding;
  return section(
    `${paint('bold', formatLocation(finding))}: ${titleOf(finding)} (${reason}): ${message}`,
    remedy ? [remedyText(remedy, paint)] : [],
  );
}

export function tallyText({ workloads, findings }: GateResult): string {
  const counted = (count: number, noun: string): string =>
    `${count} ${noun}${count === 1 ? '' : 's'}`;
  return `Judged ${counted(workloads, 'workload')}, with ${counted(findings.length, 'finding')}.`;
}
