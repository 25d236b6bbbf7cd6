// Finds the programs that the end-to-end suites run, and installs them if it can. Jest's global setup.
import { spawnSync } from 'node:child_process';
import { accessSync, constants, rmSync } from 'node:fs';
import { homedir } from 'node:os';
import { delimiter, join } from 'node:path';

export const KUBERNETES = '1.34.3';
const PACKAGES = [
  `kubernetes-server=${KUBERNETES}`,
  `kubernetes-client=${KUBERNETES}`,
  'kubernetes-helm=4',
  'etcd',
  'actionlint',
];
const FROM_CONDA = [
  'etcd',
  'etcdctl',
  'kube-apiserver',
  'kube-controller-manager',
  'kube-scheduler',
  'kubectl',
  'helm',
  'actionlint',
];
const FROM_DEBIAN = [
  'named',
  'knotd',
  'pdns_server',
  'pdnsutil',
  'sqlite3',
  'dig',
  'nsupdate',
  'curl',
  'unshare',
  'ip',
  'promtool',
  'bash',
  'zsh',
  'fish',
];

export const CACHE_ROOT = join(process.env.XDG_CACHE_HOME ?? join(homedir(), '.cache'), 'berth');
const prefix = join(CACHE_ROOT, `kubernetes-${KUBERNETES}`);

export const HOW_TO_GET = {
  ...Object.fromEntries(
    FROM_CONDA.map((name) => [
      name,
      'install micromamba, mamba or conda, or put it in KUBEBUILDER_ASSETS or on PATH',
    ]),
  ),
  linux: 'the suite needs all of 127.0.0.0/8, which only Linux routes',
  bash: 'install bash',
  zsh: 'install zsh',
  fish: 'install fish',
  curl: 'install curl',
  unshare: 'install util-linux, and allow user namespaces',
  ip: 'install iproute2',
  promtool: 'install Prometheus, which is prometheus on Debian',
  dig: 'install bind9-dnsutils',
  nsupdate: 'install bind9-dnsutils',
  knotd: 'install Knot, which is knot on Debian',
  pdns_server: 'install PowerDNS, which is pdns-server and pdns-backend-sqlite3 on Debian',
  pdnsutil: 'install PowerDNS, which is pdns-server on Debian',
  sqlite3: 'install sqlite3',
  named: 'install BIND, which is bind9 on Debian',
};

function find(name, folders) {
  return folders
    .filter(Boolean)
    .map((folder) => join(folder, name))
    .find((path) => {
      try {
        accessSync(path, constants.X_OK);
        return true;
      } catch {
        return false;
      }
    });
}

const onPath = () => [...(process.env.PATH ?? '').split(delimiter), '/usr/sbin'];

export const findOnPath = (name) => find(name, onPath());

/** Paths by name. The cache comes before PATH, so that a stray old kubectl does not mix versions. */
export function findTools() {
  const folders = [process.env.KUBEBUILDER_ASSETS, join(prefix, 'bin'), ...onPath()];
  return Object.fromEntries(
    [...FROM_CONDA, ...FROM_DEBIAN].map((name) => [name, find(name, folders)]),
  );
}

export function locateTools() {
  const found = findTools();
  const installer = ['micromamba', 'mamba', 'conda'].map(findOnPath).find(Boolean);
  if (FROM_CONDA.every((name) => found[name]) || !installer) return found;

  console.error(`Installing Kubernetes ${KUBERNETES}, etcd, Helm and actionlint into ${prefix}...`);
  rmSync(prefix, { recursive: true, force: true });
  const args = [
    'create',
    '--yes',
    '--quiet',
    '--prefix',
    prefix,
    '--override-channels',
    '--channel',
    'conda-forge',
    ...PACKAGES,
  ];
  const { status } = spawnSync(installer, args, { stdio: ['ignore', 'ignore', 'inherit'] });
  if (status !== 0) rmSync(prefix, { recursive: true, force: true });
  return findTools();
}

export default function globalSetup() {
  // The suites already fill the cores. This takes a fifth off the CPU that a control plane needs.
  Object.assign(process.env, { GOGC: '400', GOMAXPROCS: '1' });
  locateTools();
}
