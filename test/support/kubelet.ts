import { join } from 'node:path';
import { BerthProcess } from './berth.js';
import { ref } from './kube-api.js';
import { ROOT, Scratch } from './scratch.js';

/**
 * Stands in for the kubelet, which cannot run here. It starts a Deployment's container as a process:
 * its command, arguments, environment and mounted files, as its ServiceAccount. It changes only the
 * mount paths, and adds `--kubeconfig` and `args`.
 */
export async function startPod(plane, deployment, { args = [], env = {}, server, ready } = {}) {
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

  const kubeconfig = plane.kubeconfigFor(
    { token: await plane.tokenFor(namespace, serviceAccountName) },
    server,
  );
  const [command, ...rest] = [
    ...container.command,
    ...container.args.map(remap),
    `--kubeconfig=${kubeconfig}`,
    ...args,
  ];
  const ownEnv = Object.fromEntries((container.env ?? []).map(({ name, value }) => [name, value]));
  const berth = new BerthProcess(command === 'node' ? process.execPath : command, rest, {
    cwd: ROOT,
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
