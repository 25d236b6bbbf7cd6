const MIB = 1024 * 1024;

export const MAX_FILE_BYTES = 64 * MIB;
/** The API server takes 3 MiB at most. A larger List is read item by item, and JSON has no such limit. */
export const MAX_YAML_DOCUMENT_BYTES = 4 * MIB;
/**
 * The parser's time and memory follow a document's tokens, not its bytes. This is over 2 MiB of
 * ordinary manifest, which is more than etcd stores in one object.
 */
export const MAX_YAML_TOKENS = 500_000;
/** The documents of one file, with the items of its large Lists. Each takes a parse of its own. */
export const MAX_YAML_PARTS = 200_000;
/** The schemas in large CRDs reach about 50. */
export const MAX_DEPTH = 200;
/** What the aliases of one file may stand for, written out. */
export const MAX_ALIAS_BYTES = 8 * MIB;

export const TOO_DEEP = `nested deeper than the limit of ${MAX_DEPTH} levels`;

export function mebibytes(bytes: number): string {
  return `${bytes / MIB} MiB`;
}
