import { nodeAffinity, pod, requesting, zones } from '../../support/selection-objects.js';

const namespace = 'analytics';

export const scene = {
  title: 'Selection: no node has room for report, and training does not tolerate its pool',
  async prepare(plane) {
    await plane.addNamespace(namespace);
    const pools = [
      {
        name: 'large',
        requirements: [zones('zone-a', 'zone-b')],
        nodeSize: { cpu: 64, memory: '256Gi' },
      },
      {
        name: 'gpu',
        labels: { accelerator: 'gpu' },
        taints: [{ key: 'gpu', effect: 'NoSchedule' }],
      },
    ];
    return {
      config: { selection: { enabled: true, pools } },
      tips: [
        `kubectl -n ${namespace} get events --field-selector source=berth`,
        `berth explain -n ${namespace} pod/report`,
        `kubectl -n ${namespace} patch pod training --type=json -p '[{"op":"add","path":"/spec/tolerations/-","value":{"key":"gpu","operator":"Exists"}}]'`,
      ],
    };
  },
  async populate(plane) {
    const report = {
      ...requesting({ cpu: '32' }),
      affinity: nodeAffinity([], [[50, zones('zone-z')]]),
    };
    await plane.api.create(pod('report', report, { namespace }));
    await plane.api.create(
      pod('training', { nodeSelector: { accelerator: 'gpu' } }, { namespace }),
    );
  },
};
