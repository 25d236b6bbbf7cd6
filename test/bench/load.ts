import { fileURLToPath } from 'node:url';
import { succeed } from '../support/processes.js';
import { median } from './result.js';

const SCRIPT = fileURLToPath(new URL('wrk.lua', import.meta.url));

/** The server under test has one core to itself. Everything else gets the other. */
export const SERVER_CORE = '0';
export const OTHER_CORE = '1';

export const pin = (child, core) =>
  succeed('taskset', ['--all-tasks', '--pid', '--cpu-list', core, String(child.pid)]);

/** From now on it gets only the CPU time that no other process wants. */
export const runWhenIdle = (child) =>
  succeed('chrt', ['--all-tasks', '--idle', '--pid', '0', String(child.pid)]);

export const bodiesFile = (scratch, name, objects) =>
  scratch.write(name, objects.map((object) => `${JSON.stringify(object)}\n`).join(''));

/** One run of wrk, as `{requests, perSecond, p50, p99}` with times in ms. Any wrong answer fails it. */
export async function load({
  url,
  bodies,
  expected,
  token,
  seconds,
  connections = 16,
  core = OTHER_CORE,
}) {
  const options = [
    '--threads=1',
    `--connections=${connections}`,
    `--duration=${seconds}s`,
    '--timeout=10s',
    `--script=${SCRIPT}`,
  ];
  const command = [
    '--cpu-list',
    core,
    'wrk',
    ...options,
    url,
    '--',
    bodies,
    expected,
    ...(token ? [token] : []),
  ];
  const { stdout } = await succeed('taskset', command, { timeoutMs: (seconds + 60) * 1000 });
  const result = JSON.parse(stdout.trim().split('\n').at(-1));
  if (result.wrong > 0 || result.requests === 0)
    throw new Error(`${url}: ${result.wrong} wrong answers in ${result.requests}`);
  return result;
}

/** Runs every contender once in each round, starting from another each time, after a round of warm-up. */
export async function interleaved(count, contenders, { warmUp = true } = {}) {
  const names = Object.keys(contenders);
  const rounds = [];
  for (let round = warmUp ? 0 : 1; round <= count; round++) {
    const results = {};
    for (const offset of names.keys()) {
      const name = names[(round + offset) % names.length];
      results[name] = await contenders[name]();
    }
    if (round > 0) rounds.push(results);
  }
  /** The median over rounds. Ratios are taken within a round, where the machine's mood cancels out. */
  return (figureOf) => median(rounds.map(figureOf));
}
