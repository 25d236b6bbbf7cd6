/** The leader, and a line for each controller that it should be running. */
import {
  controllerNamesOf,
  isDown,
  readLeadership,
  type ControllerState,
  type Leadership,
} from '../installation/controllers.js';
import { formatKey } from '../kube/metadata.js';
import { notChecked } from './context.js';
import { failed, ok, unknown, type CheckContext, type CheckResult, type Result } from './result.js';

export async function checkControllers(context: CheckContext): Promise<CheckResult[]> {
  let names: string[] = [];
  try {
    const { config, release } = context.installed();
    const installed = { config, configMap: release };
    names = controllerNamesOf(installed, context.clock);
    const leadership = await readLeadership(context, installed);
    if (leadership === undefined) return [{ name: 'leader', ...ok('No controller is enabled.') }];
    const logs = `kubectl -n ${release.namespace} logs -l app.kubernetes.io/name=berth --tail=-1`;
    return [
      { name: 'leader', ...judgeLeader(leadership, logs) },
      ...leadership.controllers.map((controller) => ({
        name: lineOf(controller.name),
        ...judgeController(controller, logs),
      })),
    ];
  } catch (error) {
    const result = notChecked(error);
    return ['leader', ...names.map(lineOf)].map((name) => ({ name, ...result }));
  }
}

function lineOf(controller: string): string {
  return `controller/${controller}`;
}

function judgeLeader({ leader, lease }: Leadership, logs: string): Result {
  if (leader) return ok(`${leader.holder} holds the Lease.`);
  const message = `Nobody is renewing Lease ${formatKey(lease)}, so no controller is running.`;
  return failed(message, `${logs} | grep Lease`);
}

function judgeController(controller: ControllerState, logs: string): Result {
  const { name, state, message } = controller;
  if (!isDown(controller)) return state === 'working' ? ok(message) : unknown(message);
  if (state === 'not-running') return failed(message, 'Mend the check named leader first.');
  return failed(
    message,
    `Mend the cause, and Berth tries again by itself. For more, run ${logs} | grep ${name}`,
  );
}
