import { mkdirSync, readFileSync, symlinkSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { run, succeed } from '../support/processes.js';
import { ROOT, Scratch } from '../support/scratch.js';
import { describeWith, tool } from '../support/tools.js';

/** What is typed before the Tab, and the line afterwards. */
const LINES = [
  ['berth dri', 'berth drift'],
  ['berth --context arn:aws:eks --as=a -n x rep', 'berth --context arn:aws:eks --as=a -n x repair'],
  ['berth drift --request-t', 'berth drift --request-timeout'],
  ['berth status -o w', 'berth status -o wide'],
  ['berth mutate --output=d', 'berth mutate --output=diff'],
  ['berth mutate -f ma', 'berth mutate -f manifest.yaml'],
  ['berth drift --state=ma', 'berth drift --state=manifest.yaml'],
  ['berth drift -n ma', 'berth drift -n ma'],
  ['berth completion z', 'berth completion zsh'],
];

/**
 * zsh's own pseudo-terminal types into an interactive shell. The Tab is followed by keys that turn
 * the line into a command which appends it to a file.
 */
const TYPIST = `
zmodload zsh/zpty
zpty shell "$1"
zpty -w shell "$2; echo rea''dy"
zpty -r shell seen '*ready*'
for line in "\${@[3,-1]}"; do
  zpty -w shell "$line"$'\\t\\001'"echo "$'\\005'" >> $RESULT; echo do''ne"
  zpty -r shell seen '*done*'
done
zpty -d shell
`;

describeWith('completion', ['bash', 'zsh', 'fish', 'kubectl'], () => {
  const home = new Scratch();
  const cwd = home.path;
  const env = { HOME: cwd, PATH: `${join(cwd, 'bin')}${delimiter}${process.env.PATH}` };
  beforeAll(() => {
    home.write('manifest.yaml', '');
    mkdirSync(join(cwd, 'bin'));
    const { bin } = JSON.parse(readFileSync(join(ROOT, 'package.json'), 'utf8'));
    for (const [name, path] of Object.entries(bin))
      symlinkSync(join(ROOT, path), join(cwd, 'bin', name));
  });
  afterAll(() => home.remove());

  test.each([
    ['bash', '--norc -i', 'eval "$(berth completion bash)"'],
    ['zsh', '-f -i', 'bindkey -e; autoload compinit; compinit -uD; source <(berth completion zsh)'],
  ])('%s completes commands, options, choices and files', async (shell, flags, setup) => {
    const RESULT = home.write(`${shell}.txt`, '');
    const args = [`${tool(shell)} ${flags}`, setup, ...LINES.map(([typed]) => typed)];
    await succeed(tool('zsh'), ['-fc', TYPIST, 'typist', ...args], {
      cwd,
      env: { ...env, RESULT, TERM: 'xterm' },
      timeoutMs: 60_000,
    });
    expect(readFileSync(RESULT, 'utf8').trim().split('\n')).toEqual(LINES.map(([, line]) => line));
  });

  test('fish does too', async () => {
    const script = `berth completion fish | source
      for line in $argv; echo (complete -C $line | string replace -r '\\t.*' ''); end`;
    const args = ['--no-config', '-c', script, ...LINES.map(([typed]) => typed)];
    const { stdout } = await succeed(tool('fish'), args, { cwd, env });
    expect(stdout.split('\n').slice(0, -1)).toEqual(
      LINES.map(([typed, line]) => (typed === line ? '' : line.split(' ').at(-1))),
    );
  });

  test.each([
    [['dri'], /^drift\tlist the pods.*\n:4\n$/],
    [['status', '-o', ''], /^text\nwide\njson\n:4\n$/],
    [['mutate', '--filename', ''], /^:0\n$/],
    [['drift', '--help', '--he'], /^--help\t.*\n:4\n$/],
  ])('kubectl completes the plugin: %j', async (words, answer) => {
    const { stdout } = await run(tool('kubectl'), ['__complete', 'berth', ...words], { cwd, env });
    expect(stdout).toMatch(answer);
  });
});
