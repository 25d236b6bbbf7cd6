/**
 * The controllers' health, as the leader writes it into an annotation each time it renews the Lease.
 * It is therefore as fresh as the Lease, and costs no request and no right of its own.
 */
import * as z from 'zod';
import type { BerthKey } from '../kube/berth-keys.js';
import { parseObject } from '../kube/json.js';
import type { Failure } from './health.js';

export const HEALTH_ANNOTATION = 'berth.dev/health' satisfies BerthKey;

/** With these a controller takes under 3 kB, which etcd stores again at every renewal. */
const MAX_FAILURES = 5;
const MAX_TASK_LENGTH = 100;
const MAX_CAUSE_LENGTH = 400;

/** Later releases may add keys, which are passed over. */
const controllerSchema = z.object({
  name: z.string(),
  lastSuccess: z.iso.datetime().optional(),
  /** The oldest of them. */
  failures: z.array(z.object({ task: z.string(), cause: z.string(), since: z.iso.datetime() })),
  moreFailures: z.number().optional(),
});
const reportSchema = z.object({ holder: z.string(), controllers: z.array(controllerSchema) });

export type ControllerReport = z.infer<typeof controllerSchema>;

export interface ControllerHealth {
  readonly name: string;
  readonly lastSuccess: number | undefined;
  readonly failures: readonly Failure[];
}

export function formatHealth(holder: string, health: readonly ControllerHealth[]): string {
  const controllers = health.map(({ name, lastSuccess, failures }): ControllerReport => ({
    name,
    lastSuccess: lastSuccess === undefined ? undefined : new Date(lastSuccess).toISOString(),
    failures: failures.slice(0, MAX_FAILURES).map(({ task, cause, since }) => ({
      task: shortened(task, MAX_TASK_LENGTH),
      cause: shortened(publicPartOf(cause), MAX_CAUSE_LENGTH),
      since: new Date(since).toISOString(),
    })),
    ...(failures.length > MAX_FAILURES && { moreFailures: failures.length - MAX_FAILURES }),
  }));
  return JSON.stringify({ holder, controllers });
}

/** Undefined unless `holder` wrote it. An older Berth that takes the Lease leaves the last leader's report there. */
export function parseHealth(
  text: string | undefined,
  holder: string,
): ControllerReport[] | undefined {
  const report = reportSchema.safeParse(parseObject(text ?? '')).data;
  return report?.holder === holder ? report.controllers : undefined;
}

/**
 * A refusal by the API server can go on with a diff of a pod's spec, variables included. It can also
 * quote a webhook's URL, whose user, path or query may be a secret.
 */
function publicPartOf(cause: string): string {
  const [firstLine = ''] = cause.trim().split(/[\r\n]/, 1);
  return firstLine.replace(/(https?:\/\/)(?:[^\s"/]*@)?([^\s"/?#]*)[^\s"]*/gi, '$1$2');
}

function shortened(text: string, length: number): string {
  return text.length > length ? `${text.slice(0, length - 3)}...` : text;
}
