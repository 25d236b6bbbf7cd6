#!/usr/bin/env node

// As PID 1 in a container, a process ignores a signal that it has no handler for. So `serve` gets one
// before anything else is loaded, and replaces it once there is something to shut down.
if (process.argv[2] === 'serve')
  for (const signal of ['SIGTERM', 'SIGINT']) process.on(signal, () => process.exit(0));

const { run } = await import('./cli/program.js');
process.exitCode = await run(process.argv);

export {};
