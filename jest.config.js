export default {
  roots: ['<rootDir>/test'],
  testMatch: ['**/*.test.ts'],
  // That suite is `npm run test:node`.
  testPathIgnorePatterns: ['<rootDir>/test/node/'],
  extensionsToTreatAsEsm: ['.ts'],
  transform: { '\\.ts$': '<rootDir>/test/support/transform.js' },
  moduleNameMapper: { '^(\\.{1,2}/.*)\\.js$': '$1' },
  globalSetup: '<rootDir>/test/support/install-tools.js',
  // Each end-to-end suite runs its own control plane, so more workers only starve them.
  maxWorkers: 2,
  // A backstop. Every wait in the tests has its own, shorter limit and says what it waited for.
  testTimeout: 180_000,
};
