// The programs that build and run the guest.
import { spawnSync } from 'node:child_process';
import { existsSync, renameSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { CACHE_ROOT, findOnPath, HOW_TO_GET, locateTools } from '../support/install-tools.js';

export const ROOT = fileURLToPath(new URL('../..', import.meta.url));
export const CACHE = join(CACHE_ROOT, 'node');

/** Each program, and the Debian package that has it. */
const PACKAGES = {
  'qemu-system-x86_64': 'qemu-system-x86',
  debootstrap: 'debootstrap',
  buildah: 'buildah',
  depmod: 'kmod',
  'mkfs.ext4': 'e2fsprogs',
  ip: 'iproute2',
  unshare: 'util-linux',
};

export const command = (name) => findOnPath(name) ?? name;

/** Resolves with standard output, and throws with the end of what it printed. */
export function run(name, args, options = {}) {
  const { status, stdout, stderr, error } = spawnSync(command(name), args, {
    encoding: 'utf8',
    maxBuffer: 2 ** 28,
    timeout: 900_000,
    ...options,
  });
  if (status === 0) return stdout;
  const output = error?.message ?? `${stdout.slice(-2000)}${stderr.slice(-2000)}`;
  throw new Error(`${name} ${args.join(' ')} failed:\n${output}`);
}

export function findHostTools() {
  if (process.platform !== 'linux' || process.arch !== 'x64' || process.getuid() !== 0)
    throw new Error(
      'test:node needs root on x86-64 Linux, for debootstrap, buildah and a tap device.',
    );
  if (!existsSync('/dev/net/tun')) throw new Error('test:node needs /dev/net/tun.');
  const missing = Object.keys(PACKAGES).filter((name) => !findOnPath(name));
  const packages = missing.map((name) => PACKAGES[name]);
  if (missing.length > 0) {
    if (!findOnPath('apt-get')) throw new Error(`Install these first: ${missing.join(', ')}.`);
    console.error(`Installing ${packages.join(', ')}...`);
    const env = { ...process.env, DEBIAN_FRONTEND: 'noninteractive' };
    run('apt-get', ['update', '-qq']);
    run('apt-get', ['install', '-qq', '--no-install-recommends', ...packages], { env });
  }
  if (!locateTools()['kube-apiserver'])
    throw new Error(`kube-apiserver was not found: ${HOW_TO_GET['kube-apiserver']}`);
}

/** The path of a cached folder. `make` fills a draft, so that a run which fails leaves nothing to be trusted. */
export function cached(name, make) {
  const [path, draft] = [join(CACHE, name), join(CACHE, `${name}.draft`)];
  if (existsSync(path)) return path;
  console.error(`Making ${name}, once...`);
  const clear = () => rmSync(draft, { recursive: true, force: true });
  clear();
  try {
    make(draft);
    renameSync(draft, path);
  } finally {
    clear();
  }
  return path;
}

/** Installs from conda-forge. */
export function conda(prefix, spec) {
  const installer = ['micromamba', 'mamba', 'conda'].find(findOnPath);
  if (!installer) throw new Error(`Install micromamba, mamba or conda, to get ${spec}.`);
  run(installer, [
    'create',
    '--yes',
    '--quiet',
    '--prefix',
    prefix,
    '--override-channels',
    '--channel=conda-forge',
    spec,
  ]);
}
