import { basename } from 'node:path';
import { Command, CommanderError } from 'commander';
import { codeOf, InputError, UnavailableError } from '../runtime/errors.js';
import { packageVersion } from '../runtime/package.js';
import { normaliseArguments } from './arguments.js';
import { addCheckCommand } from './check.js';
import { addCompletionCommand, COMPLETE, PLUGIN_COMPLETER } from './completion/command.js';
import { addDriftCommand } from './drift.js';
import { addExplainCommand } from './explain/command.js';
import { addMutateCommand } from './mutate.js';
import { addRepairCommand } from './repair.js';
import { addServeCommand } from './serve.js';
import { addStatusCommand } from './status.js';
import { notify } from './terminal.js';
import { addValidateCommand } from './validate.js';

const EXIT = { fine: 0, found: 1, badInput: 2, failure: 3, unproved: 4 };

const EPILOGUE = `
Examples:
  berth status                                 is everything on its slice?
  berth check                                  is Berth doing its job?
  berth explain deploy/web -n shop             why is it not on the slice?
  helm template ./shop | berth mutate -f - -o diff
  berth drift -A                               what needs attention, and how to fix it
  berth repair -n shop --yes                   fix it, one owner at a time

As in kubectl, -n, --kubeconfig, --context, --as, --as-group and --request-timeout may come
before the command or after it.

Exit status: 0 fine, 1 drift, a failed check or a warning under --strict, 2 bad usage or input,
3 the cluster or the server failed, 4 nothing was found, and not everything could be observed.`;

/** Every command and flag. A command calls `onStatus` for each exit status that its result calls for. */
export function createProgram(onStatus: (status: number) => void): Command {
  const program = new Command('berth')
    .description('Settles where a pod belongs before it starts.')
    .version(packageVersion())
    .addHelpText('after', EPILOGUE)
    .exitOverride();
  const onFound = (): void => onStatus(EXIT.found);
  const onUnproved = (): void => onStatus(EXIT.unproved);
  addServeCommand(program);
  addStatusCommand(program, onFound, onUnproved);
  addCheckCommand(program, onFound, onUnproved);
  addExplainCommand(program, onFound, onUnproved);
  addDriftCommand(program, onFound, onUnproved);
  addRepairCommand(program, onFound, onUnproved);
  addMutateCommand(program, onFound, onUnproved);
  addValidateCommand(program);
  addCompletionCommand(program);
  return program;
}

/** Runs the command line, and resolves with its exit status. */
export async function run(argv: readonly string[]): Promise<number> {
  let status = EXIT.fine;
  const program = createProgram((next) => {
    // Something found outranks something unproved.
    if (status !== EXIT.found) status = next;
  });
  // Left to Node, a failed write would end the process with 1, which means that something was found.
  process.stderr.on('error', (error) => {
    if (codeOf(error) !== 'EPIPE') process.once('exit', () => (process.exitCode = EXIT.failure));
  });
  try {
    await program.parseAsync(wordsOf(argv), { from: 'user' });
    return status;
  } catch (error) {
    return report(error);
  }
}

function wordsOf([, script = '', ...words]: readonly string[]): string[] {
  // What is being completed is half typed, and must not be parsed.
  if (basename(script) === PLUGIN_COMPLETER) return [COMPLETE, '--', ...words];
  if (words[0] === COMPLETE) return [COMPLETE, '--', ...words.slice(1)];
  return normaliseArguments(words);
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
