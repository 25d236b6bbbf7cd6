import type { JsonObject } from '../../../kube/json.js';
import { annotationOf } from '../../../kube/metadata.js';
import { normaliseName } from '../names.js';

export const EXTERNAL_ANNOTATION = 'dns.alpha.kubernetes.io/external';
export const INTERNAL_ANNOTATION = 'dns.alpha.kubernetes.io/internal';

export interface AnnotatedNames {
  readonly external: readonly string[];
  readonly internal: readonly string[];
}

export const NO_NAMES: AnnotatedNames = { external: [], internal: [] };

export const NOT_ANNOTATED = `It has no ${EXTERNAL_ANNOTATION} or /internal annotation.`;

/** The names as written. Undefined when there are none. */
export function annotatedNames(object: JsonObject): AnnotatedNames | undefined {
  const external = listIn(annotationOf(object, EXTERNAL_ANNOTATION));
  const internal = listIn(annotationOf(object, INTERNAL_ANNOTATION));
  return external.length + internal.length > 0 ? { external, internal } : undefined;
}

function listIn(text = ''): string[] {
  // By the name that each piece stands for, so that no spelling repeats it.
  const pieces = text.split(',').flatMap((piece) => piece.trim() || []);
  return [...new Map(pieces.map((piece) => [normaliseName(piece), piece])).values()];
}
