import { copyFileSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { ControlPlane } from '../support/control-plane.js';
import { ref } from '../support/kube-api.js';
import { Child, succeed } from '../support/processes.js';
import { ROOT } from '../support/scratch.js';
import { until } from '../support/wait.js';
import { command } from './host.js';

export const ADDRESSES = {
  HOST: '10.77.0.1',
  GUEST: '10.77.0.2',
  PODS: '10.78.0.0/24',
  SERVICES: '10.79.0.0/24',
};
export const PATIENT = { timeoutMs: 400_000, intervalMs: 300 };

const { HOST, GUEST, PODS, SERVICES } = ADDRESSES;
const ip = (words) => succeed(command('ip'), words.split(' '));

/** A control plane on this side of a tap device, and one real node in an emulated guest on the other. */
export async function startNode() {
  const { BERTH_GUEST: guest, BERTH_SEED: seed } = process.env;
  const isIsolated = JSON.parse((await ip('-json address')).stdout).every(
    ({ addr_info }) => addr_info.length === 0,
  );
  if (!guest || !seed || !isIsolated) throw new Error('Start this suite with npm run test:node.');
  await ip('link set lo up');
  await ip('tuntap add tap0 mode tap');
  await ip(`address add ${HOST}/24 dev tap0`);
  await ip('link set tap0 up');
  // So the API server reaches the webhook's Service through the guest's kube-proxy.
  for (const range of [PODS, SERVICES]) await ip(`route add ${range} via ${GUEST}`);

  const plane = await ControlPlane.start({
    address: HOST,
    scheduler: true,
    flags: [
      `--service-cluster-ip-range=${SERVICES}`,
      '--endpoint-reconciler-type=lease',
      '--kubelet-preferred-address-types=InternalIP',
    ],
  });
  try {
    plane.startControllerManager(['--controllers=*', `--root-ca-file=${plane.certFile}`]);
    await boot(plane, guest, seed);
    return plane;
  } catch (error) {
    await plane.stop();
    throw error;
  }
}

async function boot(plane, guest, seed) {
  const kubeconfig = readFileSync(plane.kubeconfig, 'utf8').replace(plane.certFile, '/mnt/ca.crt');
  writeFileSync(join(seed, 'kubeconfig'), kubeconfig);
  writeFileSync(
    join(seed, 'addresses'),
    Object.entries(ADDRESSES)
      .map((pair) => `${pair.join('=')}\n`)
      .join(''),
  );
  copyFileSync(plane.certFile, join(seed, 'ca.crt'));
  copyFileSync(join(ROOT, 'test/node/boot.sh'), join(seed, 'boot.sh'));
  const seedDisk = join(plane.scratch.path, 'seed.ext4');
  await succeed(command('mkfs.ext4'), ['-q', '-d', seed, seedDisk, '1G']);

  const disks = [join(guest, 'root.ext4'), seedDisk].flatMap((file, index) => [
    ...['-drive', `file=${file},format=raw,if=none,id=disk${index},snapshot=on`],
    ...['-device', `nvme-ns,drive=disk${index},nsid=${index + 1}`],
  ]);
  const qemu = new Child(command('qemu-system-x86_64'), [
    ...'-accel tcg,thread=multi,tb-size=1024 -machine q35 -cpu Nehalem -smp 2 -m 3072'.split(' '),
    ...'-nodefaults -display none -serial stdio -no-reboot -device virtio-rng-pci -device nvme,serial=guest'.split(
      ' ',
    ),
    ...'-netdev tap,id=tap,ifname=tap0,script=no,downscript=no -device virtio-net-pci,netdev=tap,romfile='.split(
      ' ',
    ),
    ...disks,
    ...['-kernel', join(guest, 'vmlinuz'), '-append'],
    'root=/dev/nvme0n1 rootwait rw init=/init console=ttyS0 quiet panic=-1 mitigations=off net.ifnames=0 ipv6.disable=1 init_on_alloc=0',
  ]);
  plane.defer(() => qemu.kill());
  plane.console = () => qemu.stdout.slice(-6000);
  await until(
    'the node takes pods',
    async () => {
      qemu.assertRunning();
      const { spec, status } = await plane.api.get(ref('v1', 'Node', 'guest'));
      return (
        !spec.taints &&
        status.conditions.some(({ type, status }) => type === 'Ready' && status === 'True')
      );
    },
    PATIENT,
  ).catch((error) => {
    throw new Error(`${error.message}\n${plane.console()}`);
  });
}
