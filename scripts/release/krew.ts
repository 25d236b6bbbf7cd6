import { stringify } from 'yaml';

interface Archive {
  readonly uri: string;
  readonly sha256: string;
  /** As Go names it. */
  readonly arch: string;
}

const DESCRIPTION = `Shows whether every pod is on its KubeSlice slice, explains why one is not,
previews what the Berth admission webhook would change, and repairs drift.
`;

const CAVEATS = `For completion after "kubectl berth", link the plugin under a second name:
  ln -s kubectl-berth "\${KREW_ROOT:-$HOME/.krew}/bin/kubectl_complete-berth"
`;

export function krewManifest(version: string, { uri, sha256, arch }: Archive): string {
  const selector = { matchLabels: { os: 'linux', arch } };
  return stringify({
    apiVersion: 'krew.googlecontainertools.github.com/v1alpha2',
    kind: 'Plugin',
    metadata: { name: 'berth' },
    spec: {
      version: `v${version}`,
      shortDescription: 'Explain and repair where pods belong',
      description: DESCRIPTION,
      caveats: CAVEATS,
      platforms: [{ selector, uri, sha256, bin: 'berth' }],
    },
  });
}
