/** Objects that stand for workloads which the gate cannot see. */
import { groupOf, hasPodTemplate, isCustom } from '../../kube/custom-workloads.js';
import { valueAt } from '../../kube/json.js';
import { identityOf } from '../../kube/metadata.js';
import type { KubeObject } from '../../kube/objects.js';
import { asString } from '../../kube/unchecked.js';
import { isOutdated, makesPods } from '../../kube/workloads.js';
import { faultOf, type Fault } from './findings.js';
import { gateReasons } from './reasons.js';

const KUSTOMIZE = 'Render its folder with -k, in place of -f.';
const HELM = 'Pipe helm template into -f -, and leave this object out of the input.';
const SOURCE = 'Give Berth what it deploys, with -f or -k, and leave this object out of the input.';

/** The remedy, by `Kind.group`. */
const DEPLOYERS = new Map([
  ['Kustomization.kustomize.config.k8s.io', KUSTOMIZE],
  ['Component.kustomize.config.k8s.io', KUSTOMIZE],
  ['Application.argoproj.io', SOURCE],
  ['ApplicationSet.argoproj.io', SOURCE],
  ['Kustomization.kustomize.toolkit.fluxcd.io', SOURCE],
  ['HelmRelease.helm.toolkit.fluxcd.io', HELM],
  ['HelmChart.helm.cattle.io', HELM],
  ['Release.helm.crossplane.io', HELM],
  ['GitRepo.fleet.cattle.io', SOURCE],
  ['Bundle.fleet.cattle.io', SOURCE],
  ['App.kappctrl.k14s.io', SOURCE],
  ['PackageInstall.packaging.carvel.dev', SOURCE],
  ['RootSync.configsync.gke.io', SOURCE],
  ['RepoSync.configsync.gke.io', SOURCE],
  ['Template.template.openshift.io', SOURCE],
]);

export function isDeployer(object: KubeObject): boolean {
  return DEPLOYERS.has(typeOf(object));
}

export function unseenIn(objects: readonly KubeObject[]): Fault[] {
  return objects.flatMap((object) => unseenOf(object, objects) ?? []);
}

function unseenOf(object: KubeObject, input: readonly KubeObject[]): Fault | undefined {
  const reason = gateReasons['workloads-unseen'];
  const remedy = DEPLOYERS.get(typeOf(object));
  if (remedy) return { ...faultOf(object, ['kind'], reason, reason.summary), remedy };
  if (isOutdated(object)) {
    const message = 'Kubernetes no longer serves this apiVersion, so its pods were not judged.';
    return { ...faultOf(object, ['apiVersion'], reason, message), remedy: 'Use apps/v1.' };
  }
  if (!isCustom(object) && !makesPods(object) && hasPodTemplate(object)) {
    const message = `Kubernetes has no kind ${asString(object.kind)} in ${asString(object.apiVersion)}, so its pods were not judged.`;
    return {
      ...faultOf(object, ['kind'], reason, message),
      remedy: 'Correct the apiVersion or the kind.',
    };
  }
  // A Rollout may borrow a Deployment's template.
  const path = ['spec', 'workloadRef'];
  const [kind, name] = ['kind', 'name'].map((key) => asString(valueAt(object, ...path, key)));
  if (typeOf(object) !== 'Rollout.argoproj.io' || name === undefined) return undefined;
  const isLender = (other: KubeObject): boolean =>
    other.kind === kind &&
    makesPods(other) &&
    identityOf(other).name === name &&
    identityOf(other).namespace === identityOf(object).namespace;
  if (input.some(isLender)) return undefined;
  const message = `Its pods are those of ${kind} ${name}, which is not in the input.`;
  return { ...faultOf(object, path, reason, message), remedy: 'Add that to the input.' };
}

function typeOf(object: KubeObject): string {
  return `${asString(object.kind)}.${groupOf(object)}`;
}
