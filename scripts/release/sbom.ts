import { run } from './programs.js';

interface Sbom {
  metadata: { component: { 'bom-ref': string; name: string } };
  components: { 'bom-ref': string; properties?: { name: string }[]; [key: string]: unknown }[];
  dependencies: { ref: string; dependsOn: string[] }[];
}

/** The package's dependencies and the Node in the executable, as CycloneDX. */
export function buildSbom(): string {
  // `--omit=dev` would also drop what Berth shares with its development tools, such as js-yaml.
  const sbom: Sbom = JSON.parse(
    run('npm', ['sbom', '--sbom-format=cyclonedx', '--include=dev', '--package-lock-only']),
  );
  const root = sbom.metadata.component;
  // npm names it for its folder.
  root.name = 'kube-berth';
  const libraries = sbom.components.filter(
    ({ properties = [] }) => !properties.some(({ name }) => name === 'cdx:npm:package:development'),
  );
  const shipped = new Set([root, ...libraries].map((component) => component['bom-ref']));
  const dependencies = sbom.dependencies
    .filter(({ ref }) => shipped.has(ref))
    .map(({ ref, dependsOn }) => ({ ref, dependsOn: dependsOn.filter((to) => shipped.has(to)) }));
  const version = process.versions.node;
  const node = {
    'bom-ref': `node@${version}`,
    type: 'platform',
    name: 'node',
    version,
    purl: `pkg:generic/node@${version}`,
    cpe: `cpe:2.3:a:nodejs:node.js:${version}:*:*:*:*:*:*:*`,
  };
  return `${JSON.stringify({ ...sbom, components: [...libraries, node], dependencies }, null, 2)}\n`;
}
