import { createProgram } from '../../src/cli/program.js';
import { code, page, prose, table } from './reference.js';

/** The program, and then each command that its help lists. */
export function commands() {
  const program = createProgram(() => {});
  const listed = program.createHelp().visibleCommands(program);
  return [program, ...program.commands.filter((command) => listed.includes(command))];
}

export function flagsPage() {
  const [program, ...subcommands] = commands();
  return page(
    'Commands and flags',
    `\`berth COMMAND --help\` prints the same. [The command line](cli.md) describes the input, the output and the exit status.`,
    table(
      ['Command', 'What it does'],
      subcommands.map((each) => [
        `[${code(each.name())}](#berth-${each.name()})`,
        each.description(),
      ]),
    ),
    ...[program, ...subcommands].flatMap(sectionOf),
  );
}

function sectionOf(command) {
  const help = command.createHelp();
  const rows = [
    ...command.registeredArguments.map((argument) => [
      code(argument.name()),
      prose(help.argumentDescription(argument)),
    ]),
    ...command.options.map((option) => [
      code(option.flags),
      prose(help.optionDescription(option) + conflictsOf(option, command)),
    ]),
  ];
  return [
    `## berth${command.parent ? ` ${command.name()}` : ''}`,
    code(help.commandUsage(command)),
    table(['Argument or flag', 'Meaning'], rows),
    `\`\`\`text\n${textAfterHelp(command)}\n\`\`\``,
  ];
}

function conflictsOf({ conflictsWith }, { options }) {
  const others = options.filter((option) => conflictsWith.includes(option.attributeName()));
  return others.length > 0 ? `. Not with ${others.map(({ long }) => code(long)).join(', ')}` : '';
}

/** The examples and notes. Commander gives them out only by printing the whole help. */
function textAfterHelp(command) {
  let printed = '';
  command.configureOutput({ writeOut: (text) => (printed += text) }).outputHelp();
  return printed.slice(printed.indexOf('Examples:')).trim();
}
