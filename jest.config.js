import { availableParallelism } from 'node:os';

export default {
  roots: ['<rootDir>/test', '<rootDir>/src'],
  testMatch: ['**/*.test.ts'],
  // That suite is `npm run test:node`.
  testPathIgnorePatterns: ['<rootDir>/test/node/'],
  extensionsToTreatAsEsm: ['.ts'],
  transform: { '\\.ts$': '<rootDir>/test/support/transform.js' },
  moduleNameMapper: { '^(\\.{1,2}/.*)\\.js$': '$1' },
  globalSetup: '<rootDir>/test/support/install-tools.js',
  testSequencer: '<rootDir>/test/support/sequencer.js',
  // An end-to-end suite mostly waits, so a core serves two. Each takes up to 1 GB with its control plane.
  maxWorkers: Math.min(2 * availableParallelism(), 8),
  // On a busy machine, a worker with nothing left open can take over the default 500 ms to be gone.
  workerGracefulExitTimeout: 10_000,
  // Files that no test loads count too, as not covered.
  collectCoverageFrom: ['src/**/*.ts'],
  coverageReporters: ['text-summary'],
  // A backstop. Every wait in the tests has its own, shorter limit and says what it waited for.
  testTimeout: 180_000,
};
