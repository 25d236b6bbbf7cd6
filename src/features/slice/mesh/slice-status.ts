/** What KubeSlice's operator reports. Admission needs none of it, and so never watches it. */
import type { KubernetesObject } from '@kubernetes/client-node';
import type { Source } from '../../../cluster/source.js';
import type { Json } from '../../../kube/json.js';
import { formatKey, identityOf } from '../../../kube/metadata.js';
import { namespacedResource } from '../../../kube/resources.js';
import { asNumber, asString, itemsOf, type Unchecked } from '../../../kube/unchecked.js';
import { sliceSource, type SliceFacts } from '../cluster-provider.js';

interface SliceShape extends KubernetesObject {
  status: {
    appPods: { podName: string; podNamespace: string; podIp: string; nsmIp: string }[];
    appPodsUpdatedOn: number;
  };
}

export interface SliceStatus {
  readonly name: string;
  readonly facts: SliceFacts;
  /** By `namespace/name`. Undefined if the operator has never written the list. */
  readonly pods: Readonly<Record<string, ReportedPod>> | undefined;
  /** When the list last changed, in milliseconds. It is no heartbeat. */
  readonly changedAt: number;
}

export interface ReportedPod {
  readonly podIp: string;
  /** Its address on the slice. Empty if it is not connected. */
  readonly address: string;
  /** The operator matches connections by pod name alone, so namesakes show the address of one of them. */
  readonly isShared: boolean;
}

export const sliceStatusSource: Source<SliceStatus> = {
  name: 'slice-statuses',
  resource: sliceSource.resource,
  namespace: sliceSource.namespace,
  trim(slice: Unchecked<SliceShape>) {
    const changedAt = (asNumber(slice.status?.appPodsUpdatedOn) ?? 0) * 1000;
    const listed = itemsOf(slice.status?.appPods);
    const holders = new Map<Json | undefined, number>();
    for (const { nsmIp } of listed) holders.set(nsmIp, (holders.get(nsmIp) ?? 0) + 1);
    const pods = listed.map(({ podNamespace, podName, podIp, nsmIp }) => {
      const key = formatKey({ namespace: asString(podNamespace), name: asString(podName) ?? '' });
      const isShared = holders.get(nsmIp) !== 1;
      return [
        key,
        { podIp: asString(podIp) ?? '', address: asString(nsmIp) ?? '', isShared },
      ] as const;
    });
    return {
      name: identityOf(slice).name,
      facts: sliceSource.trim(slice),
      pods: pods.length > 0 || changedAt > 0 ? Object.fromEntries(pods) : undefined,
      changedAt,
    };
  },
};

interface GatewayShape extends KubernetesObject {
  spec: { sliceName: string };
  status: {
    config: { sliceGatewayRemoteClusterId: string };
    gatewayPodStatus: { tunnelStatus: { TunnelState: string; Status: number } }[];
  };
}

/** One slice's tunnels to one other cluster. */
export interface Gateway {
  readonly name: string;
  readonly slice: string;
  readonly remoteCluster: string;
  readonly tunnels: number;
  readonly down: number;
}

export const gatewaySource: Source<Gateway> = {
  name: 'slice-gateways',
  resource: namespacedResource('networking.kubeslice.io/v1beta1', 'SliceGateway', 'slicegateways'),
  namespace: sliceSource.namespace,
  trim(gateway: Unchecked<GatewayShape>) {
    const tunnels = itemsOf(gateway.status?.gatewayPodStatus).map((pod) => pod.tunnelStatus);
    // Before operator 1.4.0 there is only the number, and 1 means down, whatever the CRD says.
    const down = tunnels.filter((tunnel) =>
      asString(tunnel?.TunnelState) ? tunnel?.TunnelState === 'DOWN' : tunnel?.Status === 1,
    );
    return {
      name: identityOf(gateway).name,
      slice: asString(gateway.spec?.sliceName) ?? '',
      remoteCluster: asString(gateway.status?.config?.sliceGatewayRemoteClusterId) ?? '',
      tunnels: tunnels.length,
      down: down.length,
    };
  },
};
