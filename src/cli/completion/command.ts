import { Argument, type Command } from 'commander';
import { lines, print } from '../terminal.js';
import { complete } from './candidates.js';
import { SCRIPTS } from './scripts.js';

/** The hidden command that the shells' scripts run, with the words typed so far. */
export const COMPLETE = '__complete';
/** The name under which kubectl runs Berth, for the words after `kubectl berth`. */
export const PLUGIN_COMPLETER = 'kubectl_complete-berth';

const EXAMPLES = `
Examples:
  eval "$(berth completion bash)"                   in ~/.bashrc
  source <(berth completion zsh)                    in ~/.zshrc, after compinit
  berth completion fish > ~/.config/fish/completions/berth.fish

For kubectl berth, kubectl's own completion runs ${PLUGIN_COMPLETER}, a link to this command.`;

export function addCompletionCommand(program: Command): void {
  program
    .command('completion')
    .description("print a shell's completion script")
    .addArgument(new Argument('<shell>', 'the shell').choices(Object.keys(SCRIPTS)))
    .addHelpText('after', EXAMPLES)
    .action((shell: keyof typeof SCRIPTS) => print(SCRIPTS[shell]));
  program
    .command(`${COMPLETE} [word...]`, { hidden: true })
    // Cobra's protocol, which kubectl expects: the candidates, then 0 for file names or 4 for none.
    .action(async (words: readonly string[]) => {
      const answer = complete(program, words);
      if (answer === 'files') return print(':0\n');
      const offered = answer.map(({ word, description }) =>
        description ? `${word}\t${description}` : word,
      );
      return print(lines([...offered, ':4']));
    });
}
