import { writeFileSync } from 'node:fs';
import { locateTools } from '../test/support/install-tools.js';
import { derivedFiles, plainInstall } from './generate/files.js';

const write = (path, text) => writeFileSync(new URL(`../${path}`, import.meta.url), text);

for (const [path, text] of Object.entries(await derivedFiles())) write(path, text);
// After the schema, which Helm checks the values against.
write('manifests/install.yaml', plainInstall(locateTools().helm ?? 'helm'));
