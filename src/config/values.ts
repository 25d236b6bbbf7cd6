/** Berth's configuration as the chart would render it from Helm values. */
import * as z from 'zod';
import { readDocuments } from '../files/documents.js';
import { readText } from '../files/text.js';
import { childOf, isObject, valueAt, type Json, type JsonObject, type Path } from '../kube/json.js';
import { asMap } from '../kube/unchecked.js';
import { InputError } from '../runtime/errors.js';
import { readPackagedFile } from '../runtime/package.js';
import { validate, type LocatedConfig } from './load.js';
import { configSchema } from './schema.js';

/** Later files win. An error names the last file that set the value. */
export async function loadValues(paths: readonly string[]): Promise<LocatedConfig> {
  const name = 'helm/berth/values.yaml';
  const documents = [...readDocuments({ name, text: readPackagedFile(name) })];
  for (const path of paths)
    documents.push(...readDocuments(await readText(path), { uniqueKeys: true }));
  const stray = documents.find(({ value }) => !isObject(value));
  if (stray) throw new InputError(`${stray.locate()}: Helm values must be a map`);
  const values = asMap(documents.map(({ value }) => value).reduce(merge));

  const locate = (path: Path): string => {
    const setter = documents.findLast(({ value }) => valueAt(value, ...path) !== undefined);
    return setter?.locate(path) ?? locate(path.slice(0, -1));
  };
  validate(loadOtherValuesSchema(), values, locate);
  const rendered = { config: merge(values.config ?? {}, addedByChart(values)) };
  const { config } = validate(z.object({ config: configSchema }), rendered, locate);
  return { config, prefix: ['config'], locate };
}

/** As Helm: maps are merged, a list is replaced whole, and null removes a key. */
function merge(base: Json | undefined, override: Json): Json {
  if (!isObject(base) || !isObject(override)) return override;
  const changed = Object.entries(override).map(
    ([key, value]) => [key, merge(childOf(base, key), value ?? null)] as const,
  );
  return { ...base, ...Object.fromEntries(changed) };
}

/** The keys that the chart fills in from other values, without which the configuration would be refused. */
function addedByChart(values: JsonObject): JsonObject {
  const has = (...path: Path): boolean => Boolean(valueAt(values, ...path));
  return {
    certs: { source: 'files', ...(has('certs', 'clientCa') && { clientCaFile: 'client-ca.crt' }) },
    ...(has('dns', 'tsigSecret', 'name') && { dns: { rfc2136: { tsigSecretFile: 'secret' } } }),
  };
}

/** From the schema that Helm checks. Berth's own is stricter about `config`, and has better words. */
function loadOtherValuesSchema(): z.ZodType {
  const text = readPackagedFile('helm/berth/values.schema.json');
  const schema = JSON.parse(text) as z.core.JSONSchema.JSONSchema;
  return z.fromJSONSchema({ ...schema, properties: { ...schema.properties, config: {} } });
}
