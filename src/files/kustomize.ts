/** `-k`. kustomize is a Go program, so Berth runs the one in kubectl, or else the one that stands alone. */
import { execFile } from 'node:child_process';
import { existsSync } from 'node:fs';
import { mkdtemp, realpath, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join, relative, resolve } from 'node:path';
import { promisify } from 'node:util';
import { valueAt } from '../kube/json.js';
import { annotationOf, formatKey, identityOf } from '../kube/metadata.js';
import type { KubeObject } from '../kube/objects.js';
import { asString } from '../kube/unchecked.js';
import { codeOf, InputError, messageOf } from '../runtime/errors.js';
import { readDocuments } from './documents.js';
import { MAX_FILE_BYTES } from './limits.js';
import type { TextFile } from './text.js';

export const KUSTOMIZATION_FILES = ['kustomization.yaml', 'kustomization.yml', 'Kustomization'];

const RENDERERS = { kubectl: 'kustomize', kustomize: 'build' };
const ORIGIN_ANNOTATION = 'config.kubernetes.io/origin';

export function findKustomization(folder: string): string | undefined {
  return KUSTOMIZATION_FILES.map((name) => join(folder, name)).find((path) => existsSync(path));
}

export async function renderKustomization(folder: string): Promise<TextFile> {
  for (const [program, command] of Object.entries(RENDERERS)) {
    try {
      // An absolute path is taken neither for an option nor for a URL.
      const { stdout } = await promisify(execFile)(program, [command, resolve(folder)], {
        maxBuffer: MAX_FILE_BYTES,
      });
      return { name: `${folder} (rendered)`, text: stdout };
    } catch (error) {
      if (codeOf(error) === 'ENOENT') continue;
      const cause = (error as { stderr?: string }).stderr?.trim() || messageOf(error);
      throw new InputError(`${folder}: ${program} ${command} failed: ${cause}`);
    }
  }
  throw new InputError('-k needs kubectl or kustomize on the PATH');
}

/** Tells rendered objects apart. */
export function renderedIdOf(object: KubeObject): string {
  return `${asString(object.kind)} ${formatKey(identityOf(object))}`;
}

/**
 * The local file that each rendered object comes from, by `renderedIdOf`. kustomize tells that only in
 * an annotation, and only if a kustomization asks for it. So this renders one that wraps the user's.
 */
export async function traceOrigins(folder: string): Promise<Map<string, string>> {
  const wrapper = await realpath(await mkdtemp(join(tmpdir(), 'berth-')));
  try {
    const resources = [relative(wrapper, await realpath(folder))];
    const kustomization = { resources, buildMetadata: ['originAnnotations'] };
    await writeFile(join(wrapper, 'kustomization.yaml'), JSON.stringify(kustomization));
    const origins = new Map<string, string>();
    for (const { value } of readDocuments(await renderKustomization(wrapper))) {
      const text = annotationOf(value as KubeObject, ORIGIN_ANNOTATION) ?? '';
      const origin = readDocuments({ name: ORIGIN_ANNOTATION, text })[0]?.value;
      const path = asString(valueAt(origin, 'path'));
      if (path !== undefined && valueAt(origin, 'repo') === undefined)
        origins.set(renderedIdOf(value as KubeObject), relative('.', resolve(wrapper, path)));
    }
    return origins;
  } finally {
    await rm(wrapper, { recursive: true, force: true });
  }
}
