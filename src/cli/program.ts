import { readFileSync } from 'node:fs';
import { Command, CommanderError } from 'commander';
import { InputError, UnavailableError } from '../runtime/errors.js';
import { addDriftCommand } from './drift.js';
import { addExplainCommand } from './explain.js';
import { addMutateCommand } from './mutate.js';
import { addServeCommand } from './serve.js';
import { notify } from './terminal.js';

const EXIT = { fine: 0, drift: 1, badInput: 2, failure: 3 };

const EPILOGUE = `
Examples:
  berth explain deploy/web -n shop             why is it not on the slice?
  helm template ./shop | berth mutate -f - -o diff
  berth drift -A                               what needs attention, and how to fix it

Exit status: 0 fine, 1 drift found, 2 bad usage or input, 3 the cluster or the server failed.`;

/** Runs the command line, and resolves with its exit status. */
export async function run(argv: readonly string[]): Promise<number> {
  const program = new Command('berth')
    .description('Settles where a pod belongs before it starts.')
    .version(packageVersion())
    .addHelpText('after', EPILOGUE)
    .exitOverride();
  let status = EXIT.fine;
  addServeCommand(program);
  addMutateCommand(program);
  addExplainCommand(program);
  addDriftCommand(program, () => (status = EXIT.drift));
  try {
    await program.parseAsync(argv.flatMap(splitShortOption));
    return status;
  } catch (error) {
    return report(error);
  }
}

/** kubectl takes `-o=json`, where Commander would read the value as `=json`. */
function splitShortOption(word: string): string[] {
  return /^-[fno]=/.test(word) ? [word.slice(0, 2), word.slice(3)] : [word];
}

function report(error: unknown): number {
  // Commander has printed its own message, or the help.
  if (error instanceof CommanderError) return error.exitCode === 0 ? EXIT.fine : EXIT.badInput;
  const expected = error instanceof InputError || error instanceof UnavailableError;
  // Anything else is a bug in Berth, and its stack belongs in the report.
  const text = expected ? error.message : String(error instanceof Error ? error.stack : error);
  notify(text);
  return error instanceof InputError ? EXIT.badInput : EXIT.failure;
}

function packageVersion(): string {
  const manifest = readFileSync(new URL('../../package.json', import.meta.url), 'utf8');
  return (JSON.parse(manifest) as { version: string }).version;
}
