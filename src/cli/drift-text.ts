import type { Fix } from '../drift/commands.js';
import type { DriftGroup } from '../drift/report.js';
import type { Paint } from './terminal.js';

const HEADINGS = ['NAMESPACE', 'OWNER', 'OBJECT', 'FEATURE', 'REASON', 'MESSAGE'];

/** One table, with each owner's fix under its rows. */
export function driftText(groups: readonly DriftGroup[], paint: Paint): string[] {
  if (groups.length === 0) return [];
  const widths = HEADINGS.map((heading) => heading.length);
  for (const row of groups.flatMap(rowsOf))
    row.forEach((cell, column) => (widths[column] = Math.max(widths[column] ?? 0, cell.length)));
  const aligned = (row: readonly string[]): string =>
    row
      .map((cell, column) => cell.padEnd(widths[column] ?? 0))
      .join('  ')
      .trimEnd();
  return [
    paint('bold', aligned(HEADINGS)),
    ...groups.flatMap((group) => [
      ...rowsOf(group).map(aligned),
      ...[...fixText(group, paint), ...warningsText(group, paint)].map((line) => `  ${line}`),
    ]),
  ];
}

export function fixText({ command, notes }: Fix, paint: Paint): string[] {
  return [
    ...(command ? [`${paint('cyan', 'fix:')} ${command}`] : []),
    ...notes.map((note) => paint('dim', `note: ${note}`)),
  ];
}

export function warningsText({ warnings }: Pick<DriftGroup, 'warnings'>, paint: Paint): string[] {
  return warnings.map((warning) => `${paint('yellow', 'warning:')} ${warning}`);
}

function rowsOf({ namespace, owner, findings }: DriftGroup): string[][] {
  const reference = ({ kind, name }: DriftGroup['owner']): string =>
    `${kind.toLowerCase()}/${name}`;
  return findings.map((finding) => [
    namespace,
    reference(owner),
    reference(finding),
    finding.feature,
    finding.reason,
    finding.audited ? `Would change: ${finding.message}` : finding.message,
  ]);
}
