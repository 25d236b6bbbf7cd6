import { ZoneContents } from '../../../../../src/features/dns/rfc2136/contents.js';

test('a record that a transfer repeats counts once', async () => {
  const marker = 'heritage=berth,version=1,owner=test,namespace=shop,types=A';
  const records = [
    { name: 'www.a.test', type: 'A', ttl: 60, value: '192.0.2.1' },
    { name: '_berth.www.a.test', type: 'TXT', ttl: 60, value: marker },
  ];
  const [once, twice] = await Promise.all(
    [records, [...records, ...records]].map((each) => ZoneContents.of('a.test', each, 'test')),
  );
  expect(once.at('www.a.test').owned.sets).toHaveLength(1);
  expect(twice.at('www.a.test')).toEqual(once.at('www.a.test'));
});
