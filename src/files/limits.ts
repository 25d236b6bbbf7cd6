const MIB = 1024 * 1024;

export const MAX_FILE_BYTES = 64 * MIB;
/**
 * The API server takes 3 MiB at most, and the YAML parser needs some hundred times a document's size
 * in memory. A larger List is read item by item, and JSON needs no such limit.
 */
export const MAX_YAML_DOCUMENT_BYTES = 4 * MIB;
/** The schemas in large CRDs reach about 50. */
export const MAX_DEPTH = 200;
/** What the aliases of one file may stand for, written out. */
export const MAX_ALIAS_BYTES = 8 * MIB;

export const TOO_DEEP = `nested deeper than the limit of ${MAX_DEPTH} levels`;

export function mebibytes(bytes: number): string {
  return `${bytes / MIB} MiB`;
}
