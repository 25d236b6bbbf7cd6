import { pathKeeper } from '../certs/path-keeper.js';
import { RegisteredPaths } from '../certs/registered-paths.js';
import { configurationNamesOf } from '../certs/settings.js';
import { ApiClient } from '../cluster/api-client.js';
import type { Transport } from '../cluster/transport.js';
import type { Config } from '../config/schema.js';
import type { Controller } from '../controller/controller.js';
import { FEATURES } from '../features/registry.js';
import { webhookConfigurations } from '../kube/resources.js';
import type { Clock } from '../runtime/clock.js';

/** A review may be waiting for the read. */
const READ_TIMEOUT_MS = 5000;

export interface Registration {
  readonly paths: RegisteredPaths;
  readonly keeper: Controller;
}

interface Replica {
  readonly transport: Transport;
  readonly clock: Clock;
  readonly ownNamespace: string;
  readonly shutdownDelaySeconds: number;
}

/** Undefined if any caller is to be answered, or callers show a certificate. It starts nothing. */
export function registrationOf(
  { certs, openRoutes }: Config,
  { transport, clock, ownNamespace, shutdownDelaySeconds }: Replica,
): Registration | undefined {
  if (openRoutes || certs.clientCaFile !== undefined || certs.webhookName === undefined)
    return undefined;
  const client = new ApiClient(transport);
  const configurations = configurationNamesOf(certs);
  const paths = new RegisteredPaths(clock, () =>
    configurations.map((name) =>
      client.get(webhookConfigurations, { name }, { timeoutMs: READ_TIMEOUT_MS }),
    ),
  );
  const settings = {
    configurations,
    // The chart gives the Deployment and the Service one name.
    deployment: { namespace: ownNamespace, name: certs.serviceName ?? certs.webhookName },
    rules: FEATURES.flatMap(({ rule }) => rule ?? []),
    shutdownDelayMs: shutdownDelaySeconds * 1000,
  };
  return { paths, keeper: pathKeeper(settings, paths) };
}
