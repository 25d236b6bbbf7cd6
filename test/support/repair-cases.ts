/** Generated owners, for the simulation of `repair` and for the sample that runs against real controllers. */
import fc from 'fast-check';
import { workload } from './objects.js';

const sometimes = (arbitrary, freq = 2) =>
  fc.oneof(...Array(freq).fill(fc.constant(undefined)), arbitrary);

/** `unready` and `deadNode` are indexes of pods. The former are not ready because they are off the slice. */
export const ownerCases = fc
  .record({
    kind: fc.constantFrom(
      'Deployment',
      'Deployment',
      'StatefulSet',
      'StatefulSet',
      'DaemonSet',
      'ReplicaSet',
      'Custom',
    ),
    replicas: fc.integer({ min: 1, max: 5 }),
    maxUnavailable: fc.constantFrom(0, 0, 1, 2, '25%', '50%'),
    maxSurge: fc.constantFrom(0, 1, '25%'),
    recreate: sometimes(fc.constant(true), 4),
    parallel: fc.boolean(),
    partition: sometimes(fc.integer({ min: 1, max: 2 }), 4),
    /** `left`: slice.templates is off. `operator`: a controller owns the workload. */
    template: fc.constantFrom('wrong', 'wrong', 'left', 'operator'),
    budget: sometimes(
      fc.oneof(
        fc.record({ minAvailable: fc.integer({ min: 1, max: 4 }) }),
        fc.record({ maxUnavailable: fc.integer({ min: 0, max: 2 }) }),
      ),
      1,
    ),
    unready: sometimes(fc.uniqueArray(fc.nat(4), { minLength: 1 })),
    deadNode: sometimes(fc.nat(4), 5),
    /** Its pods share a ReadWriteOncePod claim, or a host port. */
    exclusive: sometimes(fc.constant(true), 7),
    /** A StatefulSet with `type: RollingUpdate` and no `rollingUpdate`, as many charts write it. */
    typeOnly: sometimes(fc.constant(true)),
  })
  .map((shape) => {
    const { kind, maxSurge, maxUnavailable, replicas, budget } = shape;
    const isDaemon = kind === 'DaemonSet';
    return {
      ...shape,
      // The API server wants one of the two to be more than 0, and for a DaemonSet only one.
      maxUnavailable: maxSurge === 0 ? maxUnavailable || 1 : isDaemon ? 0 : maxUnavailable,
      recreate: kind === 'Deployment' && shape.recreate,
      parallel: kind === 'StatefulSet' && shape.parallel,
      partition: kind === 'StatefulSet' ? (shape.partition ?? 0) : 0,
      typeOnly: kind === 'StatefulSet' && !shape.partition && shape.typeOnly,
      template: ['ReplicaSet', 'Custom'].includes(kind) ? 'left' : shape.template,
      // Without a `scale` to ask, a budget can only state a minimum.
      budget:
        budget && (isDaemon || kind === 'Custom')
          ? { minAvailable: budget.minAvailable ?? 1 }
          : budget,
      unready: (shape.unready ?? []).filter((index) => index < replicas),
      deadNode: shape.deadNode < replicas ? shape.deadNode : undefined,
      exclusive: shape.exclusive && (isDaemon || (kind === 'Deployment' && replicas === 1)),
    };
  });

export function workloadOf(shape, namespace, name) {
  const { kind, replicas, maxSurge, maxUnavailable, partition } = shape;
  const [type, rollingUpdate] = ['RollingUpdate', { maxSurge, maxUnavailable }];
  const spec = {
    Deployment: { replicas, strategy: shape.recreate ? { type: 'Recreate' } : { rollingUpdate } },
    StatefulSet: {
      replicas,
      podManagementPolicy: shape.parallel ? 'Parallel' : 'OrderedReady',
      updateStrategy: { type, ...(!shape.typeOnly && { rollingUpdate: { partition } }) },
    },
    DaemonSet: { updateStrategy: { type, rollingUpdate } },
  }[kind];
  return workload(kind, namespace, name, { spec: spec ?? { replicas } });
}

const share = (value, total, round) =>
  typeof value === 'string' ? round((parseInt(value) * total) / 100) : value;

/** What the strategy and the budget allow, worked out apart from Berth's code. */
export function limitsOf(shape, desired = shape.replicas) {
  const surges = ['Deployment', 'DaemonSet'].includes(shape.kind) && !shape.recreate;
  const surge = surges ? share(shape.maxSurge, desired, Math.ceil) : 0;
  const round = shape.kind === 'DaemonSet' ? Math.ceil : Math.floor;
  const stated = surges ? share(shape.maxUnavailable, desired, round) : 0;
  const unavailable = shape.recreate ? desired : stated || (surge > 0 ? 0 : 1);
  const { minAvailable, maxUnavailable = desired } = shape.budget ?? {};
  const budgetFloor = minAvailable ?? Math.max(desired - maxUnavailable, 0);
  return { surge, unavailable, budgetFloor, floor: Math.max(desired - unavailable, budgetFloor) };
}
