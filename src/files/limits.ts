export const MIB = 1024 * 1024;

export const MAX_FILE_BYTES = 64 * MIB;
/** Memory follows a file's values, not its bytes. 64 MiB of real objects hold fewer than this. */
export const MAX_FILE_VALUES = 5_000_000;
export const MAX_FILE_DOCUMENTS = 200_000;
/** These two limits do not apply to a `List`. Both are more than the API server takes in one object. */
export const MAX_YAML_DOCUMENT_BYTES = 4 * MIB;
export const MAX_YAML_DOCUMENT_VALUES = 500_000;
/** The schemas in large CRDs reach about 50. */
export const MAX_DEPTH = 200;
/** What the aliases of one file may stand for, written out. */
export const MAX_ALIAS_BYTES = 8 * MIB;

export const TOO_DEEP = `nested deeper than the limit of ${MAX_DEPTH} levels`;

export function tooMany(things: string, limit: number): string {
  return `more ${things} than the limit of ${limit}; split the input`;
}
