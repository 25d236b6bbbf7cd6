/** Stands for "any name" in a set of zones. */
export const ROOT_ZONE = '.';

/** 255 bytes on the wire, less the first length byte and the final zero. */
export const MAX_NAME_LENGTH = 253;

/** Labels that start so are kept for ownership markers. */
export const MARKER_PREFIX = '_berth';

const MAX_LABEL_LENGTH = 63;
const LABEL = /^[a-z0-9_]([-a-z0-9_]*[a-z0-9_])?$/;

/** Lower case, without the final dot. DNS folds the case of ASCII letters only. */
export function normaliseName(text: string): string {
  return text.replace(/[A-Z]+/g, (letters) => letters.toLowerCase()).replace(/\.$/, '');
}

/** What is wrong with a normalised host name, as the end of a sentence. */
export function hostNameFlaw(name: string): string | undefined {
  if (name.length > MAX_NAME_LENGTH) return `is longer than ${MAX_NAME_LENGTH} bytes`;
  for (const label of name.split('.')) {
    if (label === '') return 'has an empty label';
    if (label.length > MAX_LABEL_LENGTH)
      return `has a label of more than ${MAX_LABEL_LENGTH} bytes`;
    if (!LABEL.test(label)) return 'may hold only ASCII letters, digits, "_" and inner "-"';
  }
  return undefined;
}

/** The same for a name to publish, which may be a wildcard but must not pose as a marker. */
export function recordNameFlaw(name: string): string | undefined {
  if (`.${name}`.includes(`.${MARKER_PREFIX}`)) {
    return `has a label starting with ${MARKER_PREFIX}, which is kept for ownership markers`;
  }
  return hostNameFlaw(name.replace(/^\*\./, 'x.'));
}

/** The name itself, then each parent, and the root last. */
export function* suffixesOf(name: string): Generator<string> {
  yield name;
  for (let dot = name.indexOf('.'); dot >= 0; dot = name.indexOf('.', dot + 1)) {
    yield name.slice(dot + 1);
  }
  yield ROOT_ZONE;
}

/** The names above `name`, nearest first. */
export function parentsOf(name: string): string[] {
  return [...suffixesOf(name)].slice(1);
}

/** `example.com` for `*.example.com`. Undefined for a name that is no wildcard. */
export function wildcardBaseOf(name: string): string | undefined {
  return name.startsWith('*.') ? name.slice(2) : undefined;
}

/** The longest zone that holds `name`. */
export function zoneOf(name: string, zones: ReadonlySet<string>): string | undefined {
  for (const suffix of suffixesOf(name)) if (zones.has(suffix)) return suffix;
  return undefined;
}
