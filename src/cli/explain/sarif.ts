/** The gate's findings in SARIF 2.1.0, which code scanning shows on a pull request. */
import { isAbsolute, relative, sep } from 'node:path';
import { pathToFileURL } from 'node:url';
import { engineReasons } from '../../admission/reasons.js';
import type { GateFinding } from '../../explain/gate/findings.js';
import type { GateResult } from '../../explain/gate/gate.js';
import { gateReasons } from '../../explain/gate/reasons.js';
import { FEATURES } from '../../features/registry.js';
import type { JsonObject } from '../../kube/json.js';
import { packageVersion } from '../../runtime/package.js';
import type { Reason } from '../../runtime/reasons.js';
import { asText } from '../terminal.js';
import { titleOf } from './parts.js';

const SCHEMA =
  'https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json';

export function sarifOf(
  { workloads, findings }: GateResult,
  { strict, cluster }: { readonly strict?: boolean; readonly cluster?: string },
): JsonObject {
  const codes = [...new Set(findings.map(({ reason }) => reason))];
  const run = {
    tool: { driver: { name: 'berth', version: packageVersion(), rules: codes.map(ruleOf) } },
    // Without it, the upload for one cluster would replace that for another.
    ...(cluster !== undefined && { automationDetails: { id: `berth/${cluster}/` } }),
    results: findings.map((finding) => ({
      ruleId: finding.reason,
      ruleIndex: codes.indexOf(finding.reason),
      level: strict ? 'error' : 'warning',
      message: { text: messageTextOf(finding) },
      locations: [
        {
          physicalLocation: {
            artifactLocation: { uri: uriOf(finding.file) },
            region: { startLine: finding.line },
          },
        },
      ],
    })),
    properties: { workloads },
  };
  return { $schema: SCHEMA, version: '2.1.0', runs: [run] };
}

function ruleOf(id: string): JsonObject {
  const { summary = id, remedy = summary } =
    [gateReasons, engineReasons, ...FEATURES.map(({ reasons }) => reasons)]
      .flatMap((table) => Object.values<Reason>(table ?? {}))
      .find(({ code }) => code === id) ?? {};
  return { id, shortDescription: { text: summary }, help: { text: remedy } };
}

/** In a SARIF message, square brackets make a link and braces a placeholder. */
function messageTextOf(finding: GateFinding): string {
  const text = `${titleOf(finding)}: ${finding.message} ${finding.remedy ?? ''}`.trim();
  return asText(text)
    .replace(/[\\[\]]/g, '\\$&')
    .replace(/[{}]/g, '$&$&');
}

/** Relative to the working folder, which in CI is the repository's root. */
function uriOf(file: string): string {
  const path = relative('.', file);
  const steps = path.split(sep);
  return isAbsolute(path) || steps[0] === '..'
    ? pathToFileURL(file).href
    : steps.map(encodeURIComponent).join('/');
}
