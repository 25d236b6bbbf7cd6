import { withLeftBehind } from '../drift/left-behind.js';
import { reportDrift } from '../drift/report.js';
import { formatJson } from '../files/dialect.js';
import { inspect } from '../installation/inspection.js';
import { InputError } from '../runtime/errors.js';
import { driftText } from './drift-text.js';
import { scan, scopeText, sourcesOf, type ScanFlags } from './scan.js';
import { reportSources } from './sources.js';
import { asText, lines, notify, painter, print } from './terminal.js';

export interface DriftFlags extends ScanFlags {
  readonly output: 'table' | 'json';
}

/** Resolves with whether anything needs attention. */
export async function drift(
  objects: readonly string[],
  flags: DriftFlags,
  onUnobserved: () => void,
): Promise<boolean> {
  if (flags.offline && !flags.state) throw new InputError('drift needs a cluster, or --state PATH');
  return inspect(sourcesOf(flags), [], notify, async (inspection) => {
    if (flags.values)
      notify(
        'only config is previewed: a change to the webhooks selectors is not taken into account',
      );
    const { owners, checked } = await scan(inspection, objects, flags);
    const groups = await reportDrift(inspection, withLeftBehind(inspection, owners));
    const { configuration } = inspection;
    await print(
      lines(
        flags.output === 'json'
          ? [formatJson({ checked, configuration, groups }, 2)]
          : driftText(asText(groups), painter()),
      ),
    );
    const scope = scopeText(inspection, flags);
    const restarts = groups.reduce((sum, group) => sum + group.restarts, 0);
    const cost = inspection.isPreview ? `; pods to restart: ${restarts}` : '';
    const calm = reportSources(inspection, onUnobserved)
      ? 'no drift'
      : 'nothing found in what could be observed';
    const verdict =
      groups.length > 0 ? `owners that need attention: ${groups.length}${cost}` : calm;
    notify(`pods and workloads checked in ${scope}: ${checked}; ${verdict}`);
    return groups.length > 0;
  });
}
