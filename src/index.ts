export type { PatchOperation } from './kube/json-patch.js';
export {
  serveSliceWebhook,
  type SliceWebhook,
  type SliceWebhookOptions,
} from './library/slice-webhook.js';
export {
  mutateDaemonSet,
  mutateDeployment,
  mutatePod,
  mutateStatefulSet,
  mutationRequired,
  type SliceDecision,
} from './features/slice/library.js';
export type { SliceInfoProvider } from './features/slice/provider.js';
export {
  createClusterProvider,
  type ClusterProvider,
  type ClusterProviderOptions,
} from './library/slice-provider.js';
