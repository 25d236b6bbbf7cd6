import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { format, resolveConfig } from 'prettier';
import { ROOT } from '../support/scratch.js';

const PAGE = join(ROOT, 'docs/reference/performance.md');

/** The bars that Berth is compared with are grey. */
const REFERENCE = /^(Bare node:https|Webhook with a constant patch)/;

export function tableOf({ figures }) {
  const rows = figures.map(
    ({ name, value, target = '', met }) =>
      `| ${name} | ${value} | ${target}${met === false ? ': **missed**' : ''} |`,
  );
  return ['| Figure | Measured | Target |', '| --- | --- | --- |', ...rows].join('\n');
}

function svgOf({ title, bars }) {
  const [left, widest, rowHeight] = [270, 360, 30];
  const height = 50 + bars.length * rowHeight;
  const most = Math.max(...bars.map(({ value }) => value));
  const rows = bars.map(({ label, value }, index) => {
    const [top, width] = [42 + index * rowHeight, Math.max(Math.round((widest * value) / most), 1)];
    return `<text x="${left - 10}" y="${top + 15}" text-anchor="end">${label}</text>
<rect x="${left}" y="${top}" width="${width}" height="20" fill="${REFERENCE.test(label) ? '#9aa5b1' : '#2563a8'}"/>
<text x="${left + width + 8}" y="${top + 15}">${value}</text>`;
  });
  return `<svg xmlns="http://www.w3.org/2000/svg" width="700" height="${height}" font-family="sans-serif" font-size="13">
<rect width="700" height="${height}" fill="white"/>
<text x="12" y="24" font-weight="bold">${title}</text>
${rows.join('\n')}
</svg>
`;
}

/** Replaces the benchmark's part of docs/reference/performance.md, which lies between its two markers. */
export async function publish(name, result) {
  const blocks = [tableOf(result)];
  if (result.chart) {
    writeFileSync(join(ROOT, 'docs/reference', `performance-${name}.svg`), svgOf(result.chart));
    blocks.push(`![${result.chart.title}](performance-${name}.svg)`);
  }
  const between = new RegExp(`(?<=<!-- ${name} -->)[^]*?(?=<!-- /${name} -->)`);
  const page = readFileSync(PAGE, 'utf8').replace(between, () => `\n\n${blocks.join('\n\n')}\n\n`);
  writeFileSync(PAGE, await format(page, { ...(await resolveConfig(PAGE)), filepath: PAGE }));
}
