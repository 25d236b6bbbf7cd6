import { readFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { MAIN } from '../support/berth.js';
import { pod } from '../support/objects.js';
import { Child, run, succeed } from '../support/processes.js';
import { ROOT } from '../support/scratch.js';
import { describeWith } from '../support/tools.js';
import { until } from '../support/wait.js';

describeWith('npm start', ['curl'], () => {
  const squatter = createServer();
  let demo;

  beforeAll(async () => {
    // If this fails the port is busy already, which serves as well.
    await new Promise((resolve) =>
      squatter.on('error', resolve).listen(8443, '127.0.0.1', resolve),
    );
    demo = new Child(process.execPath, ['--import=tsx', 'scripts/demo.ts'], { cwd: ROOT });
    await until('the demo is up', () => {
      demo.assertRunning();
      return demo.stdout.includes('Ctrl-C');
    });
  });
  afterAll(async () => {
    squatter.close();
    await demo.stop();
  });

  test('moves to another port when the usual one is busy', () => {
    expect(demo.stdout).toMatch(
      /serving manifests\/examples on https:\/\/127.0.0.1:(?!8443\n)\d+\n/,
    );
  });

  test('prints a slice, a volume-topology and an enrichment patch', () => {
    for (const text of ['vl3-service-red/nsm0', 'nodeSelectorTerms', 'node-address'])
      expect(demo.stdout).toContain(text);
  });

  test('prints what the README shows, with one pod that is labelled and not connected', () => {
    const readme = readFileSync(`${ROOT}/README.md`, 'utf8');
    const shown = [...readme.matchAll(/^```text\n([^]*?)^```/gm)].map(([, block]) => block);
    expect(shown.join()).toMatch(/no-sidecar: .* \(1 pod\)/s);
    for (const block of shown) expect(demo.stdout).toContain(block);
  });

  test('prints a curl command that works as shown', async () => {
    const { stdout } = await succeed('sh', ['-c', /^curl .*/m.exec(demo.stdout)[0]], {
      env: { no_proxy: '127.0.0.1' },
    });
    expect(atob(JSON.parse(stdout).response.patch)).toContain('vl3-service-red');
  });

  test('stops cleanly', async () => {
    expect(await demo.stop()).toBe(0);
  });
});

test("a crash's stack names Berth's functions, and with source maps its files", async () => {
  const crash =
    'data:text/javascript,process.stdout.write = () => { throw new RangeError("crash") }';
  const stackWith = async (...flags) => {
    const args = [...flags, '--import', crash, MAIN, 'explain', '--offline', '-f', '-'];
    return (await run(process.execPath, args, { input: JSON.stringify(pod('shop', 'web')) }))
      .stderr;
  };
  expect(await stackWith()).toMatch(/RangeError: crash.* at print .* at explain /s);
  expect(await stackWith('--enable-source-maps')).toMatch(
    /at explain \(.*src\/cli\/explain\/action\.ts:\d+/,
  );
});
