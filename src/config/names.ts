import type { Config } from './schema.js';

/** kustomize can rename objects in a pod's variables, but not in the text of a ConfigMap. */
export function withNames(config: Config, env: NodeJS.ProcessEnv): Config {
  const { certs, leaderElection } = config;
  return {
    ...config,
    certs: {
      ...certs,
      secretName: env.BERTH_SECRET_NAME ?? certs.secretName,
      serviceName: env.BERTH_SERVICE_NAME ?? certs.serviceName,
      webhookName: env.BERTH_WEBHOOK_NAME ?? certs.webhookName,
      lateWebhookName: env.BERTH_LATE_WEBHOOK_NAME ?? certs.lateWebhookName,
    },
    leaderElection: {
      ...leaderElection,
      leaseName: env.BERTH_LEASE_NAME ?? leaderElection.leaseName,
    },
  };
}
