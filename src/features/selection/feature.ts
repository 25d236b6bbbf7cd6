import { READ, RECORD_EVENTS } from '../../cluster/permission.js';
import { pods } from '../../kube/resources.js';
import { daemonSets } from '../../kube/workloads.js';
import { defineFeature } from '../feature.js';
import { selectionController } from './controller/controller.js';
import { selectionExplainer, selectionScope } from './explain.js';
import { NODE_POOL_ANNOTATION } from './pods/pending-pod.js';
import { reasons } from './reasons.js';
import { autoscalerSource } from './scaling/autoscalers.js';
import { selectionSchema } from './settings.js';

const scaleTargets = { setting: 'selection.pools.scaleTarget' };

export const selection = defineFeature({
  name: selectionScope.feature,
  configKey: 'selection',
  schema: selectionSchema,
  reasons,
  permissions: [
    {
      account: 'controllers',
      verbs: ['patch'],
      resources: [pods],
      annotations: [NODE_POOL_ANNOTATION],
    },
    { account: 'controllers', verbs: ['get'], resources: scaleTargets },
    {
      account: 'controllers',
      verbs: ['get', 'patch'],
      resources: scaleTargets,
      subresource: 'scale',
    },
    // A node's size is learnt less the DaemonSets that run on it.
    {
      account: 'controllers',
      verbs: READ,
      resources: [daemonSets],
      when: [{ settings: ['selection.nodeGroupLabels', scaleTargets.setting] }],
    },
    // A target that one of them scales is left alone.
    {
      account: 'controllers',
      verbs: READ,
      resources: [autoscalerSource.resource],
      when: [{ settings: [scaleTargets.setting] }],
    },
    RECORD_EVENTS,
  ],
  create: (settings, { excludeNamespaces }) => ({
    explainer: selectionExplainer(settings, excludeNamespaces),
    controllers: [selectionController(settings, excludeNamespaces)],
  }),
});
