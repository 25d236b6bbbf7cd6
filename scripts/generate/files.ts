import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { eventsPage } from './events.js';
import { flagsPage } from './flags.js';
import { withAnnotationsTable } from './dns.js';
import { hooksFile, slicePoliciesFile, withWebhookDefaults } from './hooks.js';
import { labelsPage } from './labels.js';
import { permissionsFile, withPermissionsTable } from './permissions.js';
import { chartValuesPage, configurationPage, metricsPage, reasonsPage } from './reference.js';
import { configJsonSchema, valuesSchema } from './schemas.js';

const NAMESPACE = `# Written by \`npm run generate\` from helm/berth. Set the image in kustomization.yaml.
apiVersion: v1
kind: Namespace
metadata:
  name: berth
  labels:
    pod-security.kubernetes.io/enforce: restricted
`;

/** The objects that Berth is told of by variable, so that `manifests/references.yaml` can rename them. */
const NAMES = {
  BERTH_SECRET_NAME: 'berth-certs',
  BERTH_SERVICE_NAME: 'berth',
  BERTH_WEBHOOK_NAME: 'berth',
  BERTH_LATE_WEBHOOK_NAME: 'zz-berth',
  BERTH_LEASE_NAME: 'berth',
};

/** The files that follow from the code alone, by path. */
export async function derivedFiles() {
  const values = readFileSync(new URL('../../helm/berth/values.yaml', import.meta.url), 'utf8');
  const operating = readFileSync(
    new URL('../../docs/operating/security.md', import.meta.url),
    'utf8',
  );
  const dns = readFileSync(new URL('../../docs/features/dns.md', import.meta.url), 'utf8');
  return {
    'helm/berth/generated/hooks.yaml': hooksFile(),
    'helm/berth/generated/slice-policies.yaml': slicePoliciesFile(),
    'helm/berth/generated/permissions.yaml': permissionsFile(),
    'docs/operating/security.md': withPermissionsTable(operating),
    'docs/features/dns.md': withAnnotationsTable(dns),
    'helm/berth/values.yaml': withWebhookDefaults(values),
    'docs/reference/reasons.md': reasonsPage(),
    'docs/reference/labels.md': labelsPage(),
    'docs/reference/events.md': eventsPage(),
    'docs/reference/flags.md': flagsPage(),
    'docs/reference/metrics.md': await metricsPage(),
    'docs/reference/configuration.md': configurationPage(),
    'docs/reference/chart-values.md': chartValuesPage(),
    'config.schema.json': `${JSON.stringify({ $schema: valuesSchema().$schema, ...configJsonSchema() }, null, 2)}\n`,
    'helm/berth/values.schema.json': `${JSON.stringify(valuesSchema(), null, 2)}\n`,
  };
}

export function plainInstall(helm) {
  const chart = fileURLToPath(new URL('../../helm/berth', import.meta.url));
  const args = [
    'template',
    'berth',
    chart,
    '--namespace=berth',
    '--set=image.repository=berth',
    '--kube-version=1.34.0',
    '--set=forKustomize=true',
    `--set-json=env=${JSON.stringify(Object.entries(NAMES).map(([name, value]) => ({ name, value })))}`,
  ];
  // Helm versions differ in their blank lines.
  const rendered = execFileSync(helm, args, { encoding: 'utf8' }).replace(/\n{2,}/g, '\n');
  return (
    NAMESPACE +
    rendered
      // kustomize renames the namespace only where it is a whole value.
      .replace(/^( +)- --own-namespace=berth$/m, '$1- --own-namespace\n$1- berth')
      // These users edit the ConfigMap, so no copy of the defaults may stand in for it.
      .replace(/^( +)- name: BERTH_REVISION_CONFIG\n(\1 .*\n)+/m, '')
      .replace(/^ +# revision \w+\n/m, '')
  );
}
