import { readFileSync } from 'node:fs';
import { Command, CommanderError } from 'commander';
import { InputError, UnavailableError } from '../runtime/errors.js';
import { addServeCommand } from './serve.js';

const EXIT = { badInput: 2, failure: 3 };

/** Runs the command line, and resolves with its exit status. */
export async function run(argv: readonly string[]): Promise<number> {
  const program = new Command('berth')
    .description('Settles where a pod belongs before it starts.')
    .version(packageVersion())
    .exitOverride();
  addServeCommand(program);
  try {
    await program.parseAsync(argv);
    return 0;
  } catch (error) {
    return report(error);
  }
}

function report(error: unknown): number {
  // Commander has printed its own message, or the help.
  if (error instanceof CommanderError) return error.exitCode === 0 ? 0 : EXIT.badInput;
  const expected = error instanceof InputError || error instanceof UnavailableError;
  // Anything else is a bug in Berth, and its stack belongs in the report.
  const text = expected ? error.message : String(error instanceof Error ? error.stack : error);
  process.stderr.write(`berth: ${text}\n`);
  return error instanceof InputError ? EXIT.badInput : EXIT.failure;
}

function packageVersion(): string {
  const manifest = readFileSync(new URL('../../package.json', import.meta.url), 'utf8');
  return (JSON.parse(manifest) as { version: string }).version;
}
