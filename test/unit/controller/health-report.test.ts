import { formatHealth, HEALTH_ANNOTATION } from '../../../src/controller/health-report.js';
import { leadershipOf } from '../../../src/installation/controllers.js';

const NOW = Date.parse('2026-03-01T12:00:00Z');
const failure = (cause, task = 'zone a') => ({ task, cause, since: NOW - 300_000 });
const reportOf = (health, holder = 'leader') =>
  formatHealth(holder, [{ name: 'dns', failures: [], ...health }]);

function stateOf(report, { renewedAt = NOW, now = NOW } = {}) {
  const lease = {
    metadata: { annotations: { [HEALTH_ANNOTATION]: report } },
    spec: {
      holderIdentity: 'leader',
      leaseDurationSeconds: 15,
      renewTime: new Date(renewedAt).toISOString(),
    },
  };
  return leadershipOf({ namespace: 'berth', name: 'berth' }, lease, ['dns'], now).controllers[0];
}

test('a failure is given with its cause, its age and the last success', () => {
  expect(
    stateOf(reportOf({ lastSuccess: NOW - 4000, failures: [failure('refused')] })),
  ).toMatchObject({
    state: 'failing',
    message: 'Failing for 5m at zone a: refused. Its last success was 4s ago.',
  });
});

test.each([
  ['has finished nothing', reportOf({}), /not finished any work/],
  ['is under an older Berth', undefined, /older Berth/],
  ['was reported by the leader before', reportOf({ lastSuccess: NOW }, 'former'), /older Berth/],
  ['is not in the report', formatHealth('leader', []), /another configuration/],
  ['has a report that is not JSON', '{"holder', /does not report/],
  [
    'has a report of another shape',
    '{"holder":"leader","controllers":[{"name":"dns"}]}',
    /does not report/,
  ],
])('a controller that %s is not called working', (_, report, message) => {
  expect(stateOf(report)).toMatchObject({
    state: 'unknown',
    message: expect.stringMatching(message),
  });
});

test("a dead leader's report is not believed", () => {
  const report = reportOf({ lastSuccess: NOW });
  expect(stateOf(report).state).toBe('working');
  expect(stateOf(report, { now: NOW + 46_000 }).state).toBe('not-running');
});

test('a report stays small, and counts what it leaves out', () => {
  const failures = Array.from({ length: 500 }, () => failure('x'.repeat(50_000), 'y'.repeat(500)));
  const report = reportOf({ failures });
  expect(report.length).toBeLessThan(3000);
  expect(stateOf(report).message).toContain('495 more');
});

test.each([
  [
    'Post "https://user:SECRET@hooks.example:8443/SECRET?key=SECRET": EOF',
    'Post "https://hooks.example:8443": EOF',
  ],
  ['spec: Forbidden\n-  Value: "SECRET"', 'spec: Forbidden'],
])('a cause loses what may be secret: %j', (cause, published) => {
  expect(stateOf(reportOf({ failures: [failure(cause)] })).failures[0].cause).toBe(published);
});
