import { findTools, HOW_TO_GET } from './install-tools.js';

let found;

export function tool(name) {
  const path = (found ??= findTools())[name];
  if (!path) throw new Error(`${name} was not found: ${HOW_TO_GET[name]}`);
  return path;
}

/** A suite that needs these programs. Without them it is skipped with a notice, or fails under CI. */
export function describeWith(title, names, body) {
  const missing = names.filter(
    (name) => name !== process.platform && !(found ??= findTools())[name],
  );
  if (missing.length === 0) return describe(title, body);
  const problem = missing.map((name) => `${name} was not found: ${HOW_TO_GET[name]}`).join('\n  ');
  if (process.env.CI === 'true') throw new Error(`"${title}" cannot run.\n  ${problem}`);
  process.stderr.write(`Skipped "${title}".\n  ${problem}\n`);
  return describe.skip(title, body);
}

/** A suite that needs a control plane, and any of kube-scheduler, kube-controller-manager, helm, named and linux. */
export function describeLive(title, extraTools, body) {
  return describeWith(title, ['etcd', 'kube-apiserver', 'kubectl', ...extraTools], body);
}
