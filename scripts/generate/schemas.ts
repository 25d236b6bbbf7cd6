import { z } from 'zod';
import { configSchema } from '../../src/config/schema.js';
import { chartValues } from './chart-values.js';

const jsonSchemaOf = (schema) =>
  z.toJSONSchema(schema, {
    io: 'input',
    target: 'draft-7',
    unrepresentable: 'any',
    override({ jsonSchema }) {
      // zod gives every integer these bounds, and they say nothing.
      if (jsonSchema.maximum === Number.MAX_SAFE_INTEGER) delete jsonSchema.maximum;
      if (jsonSchema.minimum === Number.MIN_SAFE_INTEGER) delete jsonSchema.minimum;
    },
  });

export function configJsonSchema() {
  const schema = jsonSchemaOf(configSchema);
  delete schema.$schema;
  return schema;
}

/** Helm removes a value that is set to null, so none can be required. */
export function chartJsonSchema() {
  return JSON.parse(
    JSON.stringify(jsonSchemaOf(chartValues), (key, value) =>
      key === 'required' ? undefined : value,
    ),
  );
}

export function valuesSchema() {
  const schema = chartJsonSchema();
  // A parent chart passes `global` down, and its `condition` conventionally reads `enabled`.
  Object.assign(schema.properties, {
    config: configJsonSchema(),
    global: { type: 'object' },
    enabled: { type: 'boolean' },
  });
  return schema;
}

/** Every key that a user can set, as `{path, schema}`. */
export function keysOf(schema, path = []) {
  const children = (parent, prefix) =>
    Object.entries(parent?.properties ?? {}).flatMap(([key, child]) =>
      keysOf(child, [...prefix, key]),
    );
  if (schema.properties) return children(schema, path);
  return [{ path, schema }, ...children(schema.items, [...path.slice(0, -1), `${path.at(-1)}[]`])];
}
