import base from '../../jest.config.js';

export default {
  ...base,
  rootDir: '../..',
  roots: ['<rootDir>/test/node'],
  testPathIgnorePatterns: [],
  globalSetup: undefined,
  verbose: true,
  // Software emulation is some 25 times slower than the host.
  testTimeout: 900_000,
};
