import { beforeEach, expect, test } from '@jest/globals';
import {
  LoadBalancers,
  loadBalancerStatus,
} from '../../../../src/features/dns/watchers/load-balancer.js';
import { balancedTo } from '../../../support/dns-objects.js';
import { FakeClock } from '../../../support/fake-clock.js';

const GRACE_MS = 120_000;
const ADDRESS = [{ type: 'A', value: '192.0.2.1' }];

let clock: FakeClock, term: AbortController, expired: string[], balancers: LoadBalancers;
beforeEach(() => {
  [clock, term, expired] = [new FakeClock(), new AbortController(), []];
  const scope = { clock, signal: term.signal, graceMs: GRACE_MS };
  balancers = new LoadBalancers(scope, (key) => expired.push(key));
});

const wanted = (uid: string, ...targets: string[]) =>
  balancers.request('shop/web', uid, ['www'], loadBalancerStatus(balancedTo(...targets)))
    .desired[0];

test('keeps its targets while the status is briefly empty, each time anew', async () => {
  for (let blink = 0; blink < 2; blink++) {
    wanted('1', '192.0.2.1');
    wanted('1');
    await clock.advance(GRACE_MS - 1);
    expect(wanted('1')).toMatchObject({ targets: ADDRESS, hold: true });
  }
  expect(expired).toEqual([]);
});

test('gives them up when the status stays empty', async () => {
  wanted('1', '192.0.2.1');
  wanted('1');
  await clock.advance(GRACE_MS);
  expect(expired).toEqual(['shop/web']);
  expect(wanted('1')).toEqual({ name: 'www', targets: [] });
});

test("does not give a namesake the old object's targets", () => {
  wanted('1', '192.0.2.1');
  expect(wanted('2')).toMatchObject({ targets: [], hold: true });
});

test('leaves no timer behind when the term ends', () => {
  wanted('1');
  term.abort();
  expect(clock.pendingTimers).toBe(0);
});

test('leaves out what is neither an address nor a host name', () => {
  const ingress = [{ ip: '999.1.1' }, { ip: '192.0.2.1', hostname: 'a b' }];
  const status = loadBalancerStatus({ status: { loadBalancer: { ingress } } });
  const { desired, warnings } = balancers.request('shop/web', '1', ['www'], status);
  expect(desired[0]?.targets).toEqual(ADDRESS);
  expect(warnings?.map(({ reason }) => reason.code)).toEqual(Array(2).fill('dns-target-invalid'));
});
