import type { TextFile } from '../files/text.js';

/** The chart puts a copy of the configuration in the pod template, under this variable. */
const OWN_COPY = 'BERTH_REVISION_CONFIG';
/** The first line of a configuration that the chart has rendered. */
const REVISION = /^# revision (\w+)$/m;

/**
 * An upgrade rewrites the one ConfigMap that old and new pods mount. A pod of an older ReplicaSet goes
 * by the copy in its own template, so it can still start if the new configuration is refused. A
 * ConfigMap that was only edited keeps its revision line, or has none, and so still counts.
 */
export function ofOwnRevision(file: TextFile, env: NodeJS.ProcessEnv): TextFile {
  const text = env[OWN_COPY] ?? '';
  const [mounted, own] = [file.text, text].map((config) => REVISION.exec(config)?.[1]);
  return mounted && own && mounted !== own ? { name: OWN_COPY, text } : file;
}
