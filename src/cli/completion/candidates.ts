/** What may come next on a command line, from the definitions that Commander parses it by. */
import type { Command, Option } from 'commander';
import { LEADING_OPTIONS, splitAtCommand } from '../arguments.js';

interface Candidate {
  readonly word: string;
  readonly description?: string;
}

/** `files` leaves it to the shell. */
type Completion = readonly Candidate[] | 'files';

/** The last word is the one being typed, and may be empty. After `--flag=`, only values are offered. */
export function complete(program: Command, words: readonly string[]): Completion {
  const [earlier, current] = [words.slice(0, -1), words.at(-1) ?? ''];
  const [name] = splitAtCommand(earlier).rest;
  const command = program.commands.find((each) => each.name() === name);
  const options = command
    ? command.createHelp().visibleOptions(command)
    : [...program.createHelp().visibleOptions(program), ...LEADING_OPTIONS];

  const [, flag = earlier.at(-1), value = current] = /^(-[\w-]+)=(.*)$/s.exec(current) ?? [];
  const option = options.find(({ long, short }) => flag && [long, short].includes(flag));
  if (option?.required) return completeValue(option, value);
  if (current.startsWith('-')) return startingWith(current, options.flatMap(flagsOf));
  if (!command) return startingWith(current, commandsOf(program));
  const isFirst = earlier.at(-1) === name;
  return choicesOf(isFirst ? command.registeredArguments[0] : undefined, current);
}

function completeValue(option: Option, typed: string): Completion {
  return /<(file|path|dir|folder)\b/.test(option.flags) ? 'files' : choicesOf(option, typed);
}

function choicesOf(holder: { argChoices?: string[] } | undefined, typed: string): Candidate[] {
  const choices = (holder?.argChoices ?? []).map((word) => ({ word }));
  return startingWith(typed, choices);
}

function flagsOf({ long, short, description }: Option): Candidate[] {
  return [long, short].flatMap((word) => (word ? [{ word, description }] : []));
}

function commandsOf(program: Command): Candidate[] {
  return program
    .createHelp()
    .visibleCommands(program)
    .map((command) => ({ word: command.name(), description: command.description() }));
}

function startingWith(typed: string, candidates: readonly Candidate[]): Candidate[] {
  return candidates.filter(({ word }) => word.startsWith(typed));
}
