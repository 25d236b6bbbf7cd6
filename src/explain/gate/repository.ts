/** The files that `mutate` and `explain` are given, and the state in which they are judged. */
import { Locator } from '../../files/locator.js';
import {
  loadKustomization,
  loadManifests,
  objectsOf,
  type ManifestFile,
} from '../../files/manifests.js';
import { STANDARD_INPUT_NAME } from '../../files/text.js';
import type { Notify } from '../../installation/find.js';
import { inspect, type Inspection, type InspectionFlags } from '../../installation/inspection.js';
import type { KubeObject } from '../../kube/objects.js';
import { InputError } from '../../runtime/errors.js';
import { chooseCluster, onWorker, readSliceConfigs, type Worker } from './worker.js';

export interface RepositoryFlags extends InspectionFlags {
  readonly filename?: readonly string[];
  readonly kustomize?: readonly string[];
  /** The worker cluster for which a SliceConfig is read. */
  readonly cluster?: string;
  readonly strict?: boolean;
}

export interface Repository {
  /** With what KubeSlice would add for the SliceConfigs. */
  readonly inspection: Inspection;
  /** The objects of `-f` and `-k`. */
  readonly input: readonly KubeObject[];
  /** Those of `--state`, and then the input. */
  readonly declared: readonly KubeObject[];
  readonly worker: Worker | undefined;
  readonly locator: Locator;
}

export function hasInput({ filename, kustomize }: RepositoryFlags): boolean {
  return filename !== undefined || kustomize !== undefined;
}

export async function loadInput(flags: RepositoryFlags): Promise<ManifestFile[]> {
  const files = await loadManifests(flags.filename ?? []);
  const piped = files.filter(({ name }) => name === STANDARD_INPUT_NAME);
  if (flags.strict && piped.length > 0 && objectsOf(piped).length === 0)
    throw new InputError('standard input holds no objects; did the command before the pipe fail?');
  for (const folder of flags.kustomize ?? []) {
    const rendered = await loadKustomization(folder);
    if (flags.strict && objectsOf([rendered]).length === 0)
      throw new InputError(`${folder}: the kustomization renders no objects`);
    files.push(rendered);
  }
  return files;
}

export async function inspectRepository<T>(
  flags: RepositoryFlags,
  files: readonly ManifestFile[],
  notify: Notify,
  work: (repository: Repository) => Promise<T>,
): Promise<T> {
  const stateFiles = await loadManifests(flags.state ?? [], { stored: true });
  const [stateObjects, input] = [objectsOf(stateFiles), objectsOf(files)];
  const declared = [...stateObjects, ...input];
  const locator = new Locator([...stateFiles, ...files]);
  const configs = await readSliceConfigs(stateObjects, input, locator);
  return inspect({ ...flags, stateObjects }, input, notify, async (inspection) => {
    const cluster = await chooseCluster(inspection, configs, flags);
    const place =
      cluster === undefined
        ? { inspection, worker: undefined }
        : await onWorker(inspection, { cluster, configs }, declared, notify);
    return work({ ...place, input, declared, locator });
  });
}
