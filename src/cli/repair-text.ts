import { titleOf, type OwnerReport } from '../repair/index.js';
import { summarise } from '../runtime/summarise.js';
import { fixText, warningsText } from './drift-text.js';
import type { Paint } from './terminal.js';

const STYLES = {
  planned: 'cyan',
  done: 'green',
  manual: 'yellow',
  skipped: 'yellow',
  interrupted: 'yellow',
  failed: 'red',
} as const;

export function ownerText(report: OwnerReport, paint: Paint): string[] {
  const { status, steps, command, notes } = report;
  const details = [
    ...(status === 'planned' ? [...moveOf(report), ...steps, costOf(report)] : []),
    ...fixText({ command, notes }, paint),
    ...warningsText(report, paint),
  ];
  return [
    `${paint(STYLES[status], status.padEnd(7))} ${titleOf(report)}`,
    ...details.map((line) => `${' '.repeat(8)}${line}`),
  ];
}

/** The plan in brief, for the start of a run. */
export function planText(report: OwnerReport): string[] {
  const parts = [...moveOf(report), summarise(report.steps), costOf(report)];
  return [
    `plan: ${titleOf(report)}: ${parts.join('; ')}`,
    ...report.warnings.map((warning) => `warning: ${titleOf(report)}: ${warning}`),
  ];
}

function moveOf({ from, to, restarts }: OwnerReport): string[] {
  const others = from.filter((slice) => slice !== to).join(', ');
  if (others === '') return to === null || restarts === 0 ? [] : [`onto slice ${to}`];
  return [to === null ? `off slice ${others}` : `from slice ${others} to slice ${to}`];
}

function costOf({ restarts, fewestReady, replicas }: OwnerReport): string {
  return `pods to restart: ${restarts}; fewest ready: ${fewestReady} of ${replicas}`;
}
