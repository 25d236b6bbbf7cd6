import { parseDuration } from '../../../kube/duration.js';
import type { JsonObject } from '../../../kube/json.js';
import { annotationOf } from '../../../kube/metadata.js';
import { normaliseName } from '../names.js';

const EXTERNAL_ANNOTATION = 'dns.alpha.kubernetes.io/external';
const INTERNAL_ANNOTATION = 'dns.alpha.kubernetes.io/internal';

/** external-dns's current key, then the one that it used before v0.22. */
const TTL_ANNOTATIONS = ['external-dns.kubernetes.io/ttl', 'external-dns.alpha.kubernetes.io/ttl'];
const MAX_TTL = 2 ** 31 - 1;

export interface AnnotatedNames {
  readonly external: readonly string[];
  readonly internal: readonly string[];
}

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

export function ttlAnnotation(object: JsonObject): string | undefined {
  return TTL_ANNOTATIONS.map((key) => annotationOf(object, key)).find(Boolean);
}

/** Whole seconds, or a Go duration with any fraction cut off. */
export function parseTtl(text: string): number | undefined {
  const seconds = /^\d+$/.test(text) ? Number(text) : Math.floor((parseDuration(text) ?? 0) / 1000);
  return seconds >= 1 && seconds <= MAX_TTL ? seconds : undefined;
}
