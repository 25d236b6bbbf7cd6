import { FakeClock } from '../support/fake-clock.js';

test('two fake clocks that advance at once do not wait for each other', async () => {
  const clocks = [new FakeClock(), new FakeClock()];
  await Promise.all(clocks.map((clock) => clock.advance(5)));
  expect(clocks.map((clock) => clock.monotonic())).toEqual([5, 5]);
}, 5000);
