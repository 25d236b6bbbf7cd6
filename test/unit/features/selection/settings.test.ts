import { expect, test } from '@jest/globals';
import { parseConfig } from '../../../../src/config/load.js';

test.each([
  ['{name: a}, {name: a}', 'selection.pools[1].name: pool "a" is listed twice'],
  ['{name: a, nodeSize: {memory: 16GB}}', 'nodeSize.memory: must be a quantity'],
  ['{name: a, limits: {cpu: -1}}', 'limits.cpu: must be a quantity of 0 or more'],
  ['{name: a, requirements: [{key: k, operator: Gt, values: [4]}]}', 'put it in quotes'],
  ['{name: a, requirements: [{key: k, operator: in}]}', 'requirements[0].operator'],
  ['{name: a, taints: [{key: k}]}', 'taints[0].effect'],
  ['{name: a, nodesize: {}}', 'the nearest valid key is "nodeSize"'],
])('the pools [%s] are refused with their cause', (pools, cause) => {
  expect(() => parseConfig({ name: 'config', text: `selection: {pools: [${pools}]}` })).toThrow(
    cause,
  );
});
