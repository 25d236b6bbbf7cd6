// The guest: Debian with containerd, and the kubelet and kube-proxy. It holds nothing of Berth's.
import { copyFileSync, mkdirSync, readdirSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { KUBERNETES } from '../support/install-tools.js';
import { cached, conda, run } from './host.js';

const PACKAGES =
  'containerd runc containernetworking-plugins iptables iproute2 conntrack kmod busybox-static';

/** All that changes from run to run is on a second disk. */
const INIT = `#!/bin/sh
mount -t proc proc /proc
mount -t devtmpfs dev /dev
mount -o ro /dev/nvme0n2 /mnt
exec sh /mnt/boot.sh
`;

/** The path of a folder with `root.ext4`, `vmlinuz` and a static `busybox`. */
export function buildRootDisk() {
  return cached(`guest-${KUBERNETES}`, (folder) => {
    const root = join(folder, 'root');
    mkdirSync(root, { recursive: true });
    // In a mount namespace, so that a failure cannot leave the host's /proc mounted in the cache.
    run('unshare', ['--mount', 'debootstrap', '--variant=minbase', 'bookworm', root]);
    // Keeps the containerd package from starting its daemon on the host.
    writeFileSync(join(root, 'usr/sbin/policy-rc.d'), '#!/bin/sh\nexit 101\n', { mode: 0o755 });
    const inGuest = (script) =>
      run('chroot', [
        root,
        'sh',
        '-ec',
        `export DEBIAN_FRONTEND=noninteractive TMPDIR=/tmp; ${script}`,
      ]);
    inGuest(`apt-get update -qq; apt-get install -qq --no-install-recommends ${PACKAGES}`);
    // Unpacked and not installed, because installing it would build an initrd, which NVMe and ext4 do not need.
    inGuest(`
      cd /tmp
      kernel=$(apt-cache depends linux-image-cloud-amd64 | sed -n 's/.*Depends: //p')
      apt-get download -qq "$kernel"
      dpkg-deb -x linux-image-*.deb kernel
      cp -a kernel/lib/modules /lib/
      depmod "\${kernel#linux-image-}"
      apt-get clean`);
    const boot = join(root, 'tmp/kernel/boot');
    const kernel = readdirSync(boot).find((name) => name.startsWith('vmlinuz'));
    copyFileSync(join(boot, kernel), join(folder, 'vmlinuz'));
    copyFileSync(join(root, 'usr/bin/busybox'), join(folder, 'busybox'));
    inGuest('rm -r /tmp/*');

    const binaries = join(folder, 'conda');
    conda(binaries, `kubernetes-node=${KUBERNETES}`);
    for (const name of ['kubelet', 'kube-proxy'])
      copyFileSync(join(binaries, 'bin', name), join(root, 'usr/local/bin', name));
    writeFileSync(join(root, 'init'), INIT, { mode: 0o755 });
    run('mkfs.ext4', ['-q', '-d', root, join(folder, 'root.ext4'), '6G']);
    for (const spent of [root, binaries]) rmSync(spent, { recursive: true });
  });
}
