import { ApiClient } from '../cluster/api-client.js';
import type { Credentials } from '../kubeconfig/credentials.js';
import { LiveCluster } from '../cluster/live.js';
import { Transport } from '../cluster/transport.js';
import type { Config } from '../config/schema.js';
import { Supervisor } from '../controller/supervisor.js';
import type { Clock } from '../runtime/clock.js';
import type { Environment } from '../runtime/environment.js';

/** Everything that a serving process has because it has a real cluster. */
export interface Connection {
  readonly transport: Transport;
  readonly cluster: LiveCluster;
  readonly supervisor: Supervisor;
  /** Has the API server's time. It is the API server that judges certificates, whatever our own clock says. */
  readonly serverClock: Clock;
}

export function connect(credentials: Credentials, config: Config, env: Environment): Connection {
  const transport = new Transport(credentials);
  const { watchTimeoutSeconds, limits } = config;
  const cluster = new LiveCluster({
    ...env,
    ...limits,
    watchTimeoutSeconds,
    client: new ApiClient(transport),
  });
  const serverClock = { ...env.clock, now: () => transport.serverTime() ?? env.clock.now() };
  return { transport, cluster, supervisor: new Supervisor(cluster, transport, env), serverClock };
}
