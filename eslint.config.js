import { readdirSync } from 'node:fs';
import js from '@eslint/js';
import typescript from 'typescript-eslint';

/** Top to bottom. A folder imports only from those after it. */
const layers = [
  'cli',
  'library',
  'app',
  'repair',
  'explain',
  'status',
  'check',
  'drift',
  'installation',
  'server',
  'config',
  'features',
  'certs',
  'controller',
  'admission',
  'cluster',
  'kubeconfig',
  'files',
  'kube',
  'runtime',
];

const foldersIn = (path) =>
  readdirSync(new URL(path, import.meta.url), { withFileTypes: true })
    .filter((entry) => entry.isDirectory())
    .map((entry) => entry.name);

const features = foldersIn('src/features');

const unplaced = foldersIn('src').find((folder) => !layers.includes(folder));
if (unplaced) throw new Error(`Give src/${unplaced}/ its place among the layers.`);

const upward = (layer) => ({
  regex: `^(\\.\\./)+(${['main\\.js', 'index\\.js', ...layers.slice(0, layers.indexOf(layer))].join('|')})(/|$)`,
  message: `${layer}/ may import only from the layers below it; see docs/architecture.md.`,
});

const sideways = (feature) => ({
  regex: `^(\\.\\./)+(features/)?(${['registry\\.js', ...features.filter((other) => other !== feature)].join('|')})(/|$)`,
  message: 'Features do not import each other. Move what they share to a lower layer.',
});

const forbid = (folder, ...patterns) => ({
  files: [`src/${folder}/**/*.ts`],
  rules: {
    'no-restricted-imports': ['error', { patterns }],
    // That rule does not see import(). In a selector, a slash would end the expression.
    'no-restricted-syntax': [
      'error',
      ...patterns.map(({ regex, message }) => ({
        selector: `ImportExpression[source.value=/${regex.replaceAll('/', '\\x2f')}/]`,
        message,
      })),
    ],
  },
});

export default typescript.config(
  { ignores: ['dist/'] },
  js.configs.recommended,
  typescript.configs.recommended,
  {
    files: ['**/*.js'],
    languageOptions: { globals: { console: 'readonly', process: 'readonly', URL: 'readonly' } },
  },
  {
    files: ['src/**/*.ts'],
    extends: [typescript.configs.recommendedTypeChecked],
    languageOptions: { parserOptions: { projectService: true } },
    rules: {
      '@typescript-eslint/explicit-function-return-type': ['error', { allowExpressions: true }],
      '@typescript-eslint/no-non-null-assertion': 'error',
      complexity: ['error', 14],
      eqeqeq: 'error',
      'max-depth': ['error', 4],
      'max-params': ['error', 4],
      'no-console': 'error',
    },
  },
  {
    files: ['test/unit/**/*.ts'],
    rules: {
      'no-restricted-imports': [
        'error',
        {
          patterns: [
            {
              regex: 'support/(control-plane|bind|knot|powerdns)\\.js$',
              message: 'A suite that needs a control plane or a DNS server belongs in test/e2e/.',
            },
          ],
        },
      ],
    },
  },
  layers.map((layer) => forbid(layer, upward(layer))),
  features.map((feature) => forbid(`features/${feature}`, upward('features'), sideways(feature))),
);
