import { restoredFieldsOf } from '../../../src/repair/field-ownership.js';

const entry = (manager, fields, time = '1') => ({
  manager,
  operation: 'Apply',
  time,
  fieldsV1: fields,
});
const withFields = (...managedFields) => ({ metadata: { managedFields } });
const ours = entry('berth-repair', 'networks');

test('a field goes back to the manager that had it, even one that was left with no other', () => {
  const before = withFields(entry('helm', 'image networks'), entry('tool', 'label'));
  expect(restoredFieldsOf(withFields(entry('helm', 'image'), ours), before)).toEqual(
    before.metadata.managedFields,
  );
});

test('what another manager has written since is kept', () => {
  const later = [entry('helm', 'image port', '2'), entry('autoscaler', 'replicas', '2')];
  expect(restoredFieldsOf(withFields(ours, ...later), withFields(entry('helm', 'image')))).toEqual(
    later,
  );
});

test("with nothing known of before, only repair's entry goes", () => {
  expect(restoredFieldsOf(withFields(entry('helm', 'image'), ours))).toEqual([
    entry('helm', 'image'),
  ]);
  expect(restoredFieldsOf(withFields(ours))).toEqual([{}]);
});
