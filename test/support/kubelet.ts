import { join } from 'node:path';
import { BerthProcess } from './berth.js';
import { ref } from './kube-api.js';
import { ROOT, Scratch } from './scratch.js';

const ACCOUNT = '/var/run/secrets/kubernetes.io/serviceaccount';
const MOUNT_ACCOUNT = `mount -t tmpfs none /var/run && mkdir -p ${ACCOUNT} && mount --bind "$0" ${ACCOUNT} && exec "$@"`;

/**
 * Stands in for the kubelet, which cannot run here. It starts a Deployment's container as a process:
 * its command, arguments, environment and mounted files, as its ServiceAccount. It changes only the
 * mount paths, and adds `--kubeconfig` and `args`. With `inCluster: {ca}` there is no kubeconfig: the
 * account is mounted where a pod has it, in a mount namespace of the process's own.
 */
export async function startPod(
  plane,
  deployment,
  { args = [], env = {}, server, ready, inCluster, image = ROOT } = {},
) {
  const { namespace } = deployment.metadata;
  const { containers, volumes, serviceAccountName } = deployment.spec.template.spec;
  const [container] = containers;
  const root = new Scratch();
  const remap = (text) =>
    container.volumeMounts.reduce(
      (result, { mountPath }) => result.replaceAll(mountPath, join(root.path, mountPath)),
      text,
    );
  for (const { name, mountPath } of container.volumeMounts) {
    const files = await filesOf(
      plane,
      namespace,
      volumes.find((volume) => volume.name === name),
    );
    for (const [file, text] of files) root.write(join(mountPath, file), remap(text));
  }

  const token = await plane.tokenFor(namespace, serviceAccountName);
  const [command, ...rest] = [...container.command, ...container.args.map(remap)];
  let words = [command === 'node' ? process.execPath : command, ...rest];
  const ownEnv = Object.fromEntries(
    (container.env ?? []).map(({ name, value }) => [name, remap(value)]),
  );
  if (inCluster) {
    for (const [name, text] of Object.entries({ token, namespace, 'ca.crt': inCluster.ca }))
      root.write(`serviceaccount/${name}`, text);
    const { hostname, port } = new URL(server ?? plane.server);
    Object.assign(ownEnv, { KUBERNETES_SERVICE_HOST: hostname, KUBERNETES_SERVICE_PORT: port });
    words = [
      'unshare',
      '--map-root-user',
      '--mount',
      'sh',
      '-c',
      MOUNT_ACCOUNT,
      join(root.path, 'serviceaccount'),
      ...words,
    ];
  } else {
    words.push(`--kubeconfig=${plane.kubeconfigFor({ token }, server)}`);
  }
  const berth = new BerthProcess(words[0], [...words.slice(1), ...args], {
    cwd: image,
    env: { ...ownEnv, ...env },
  });
  berth.root = root;
  plane.defer(async () => {
    await berth.kill();
    root.remove();
  });
  return berth.started({ ready });
}

async function filesOf(plane, namespace, { configMap, secret }) {
  const { data } = await plane.api.get(
    ref('v1', secret ? 'Secret' : 'ConfigMap', secret?.secretName ?? configMap.name, namespace),
  );
  const items = (secret ?? configMap).items ?? Object.keys(data).map((key) => ({ key, path: key }));
  return items.map(({ key, path }) => [path, secret ? atob(data[key]) : data[key]]);
}
