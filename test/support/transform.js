// Jest's transform. It only strips types, which `npm run lint` checks.
import { createHash } from 'node:crypto';
import { transformSync, version } from 'esbuild';

const OPTIONS = { loader: 'ts', format: 'esm', target: 'node20.19', sourcemap: 'inline' };

export default {
  getCacheKey: (source, path, { instrument }) =>
    createHash('sha256')
      .update(JSON.stringify([source, path, instrument, version, OPTIONS]))
      .digest('hex'),
  process: (source, path) => ({
    code: transformSync(source, { ...OPTIONS, sourcefile: path }).code,
  }),
};
