#!/usr/bin/env node

// As PID 1 in a container, a process ignores a signal that it has no handler for. So `serve` gets one
// before anything else is loaded, and replaces it once there is something to shut down.
if (process.argv[2] === 'serve')
  for (const signal of ['SIGTERM', 'SIGINT']) process.on(signal, () => process.exit(0));

// The single executable is CommonJS, which has no top-level await. A command that never settles
// must still not end with 0, so it keeps the status of a failure.
process.exitCode = 3;
void import('./cli/program.js').then(async ({ run }) => {
  process.exitCode = await run(process.argv);
});
