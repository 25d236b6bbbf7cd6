import { MetricsApi } from '../../support/metrics-api.js';

const MILLICORES = { 'node-a': 1200, 'node-b': 7200, 'node-c': 2000 };

export const scene = {
  title: 'Load: node-b is near 90% CPU, says a stand-in for metrics-server',
  async prepare(plane) {
    await MetricsApi.start(plane, () =>
      Object.entries(MILLICORES).map(([name, usual]) => ({
        name,
        cpu: `${usual + Math.round(200 * Math.sin(Date.now() / 20_000))}m`,
        memory: '8Gi',
      })),
    );
    await plane.addNamespace('render', { 'berth.dev/load-aware': 'enabled' });
    return {
      values: { nodeMetricCRD: { install: true } },
      config: {
        nodeMetric: {
          enabled: true,
          policy: { reportIntervalSeconds: 5, durations: ['1m', '5m'] },
        },
        loadAware: { enabled: true },
      },
      tips: [
        'kubectl get nodemetrics',
        'kubectl -n render create deployment encoder --image=busybox --replicas=6',
        'kubectl -n render get pods -o wide',
      ],
    };
  },
};
