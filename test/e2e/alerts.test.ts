import { readFileSync } from 'node:fs';
import { startBerth } from '../support/berth.js';
import { renderChart } from '../support/chart.js';
import { run } from '../support/processes.js';
import { ROOT, Scratch } from '../support/scratch.js';
import { describeWith, tool } from '../support/tools.js';

const on = { enabled: true };
const VALUES = {
  alerts: { ...on, manualUrl: 'https://docs.example/berth/' },
  controllers: { separate: true },
  config: {
    selection: on,
    nodeMetric: on,
    loadAware: on,
    drift: on,
    dns: { ...on, provider: 'dnsendpoint', ownerId: 'test' },
  },
};
const ENTRY = 'name="slice-pods.berth.dev"';
/** Samples are a minute apart, and each alert is looked at after an hour. */
const [ALWAYS, RISING, UNTIL_HALFWAY] = ['1x60', '0+1x60', '1x30 stale'];
const firstSeen = (minutesAgo) => `_x${60 - minutesAgo} 7x${minutesAgo}`;

/** For each alert: a series, its samples in a cluster with the fault, and those in a healthy one. */
const CASES = {
  BerthDown: ['berth_request_bytes_in_flight{}', UNTIL_HALFWAY, ALWAYS],
  BerthBlockingWrites: [
    `apiserver_admission_webhook_rejection_count{${ENTRY}}`,
    firstSeen(3),
    ALWAYS,
  ],
  BerthMissingWrites: [
    `apiserver_admission_webhook_fail_open_count{${ENTRY}}`,
    firstSeen(3),
    ALWAYS,
  ],
  BerthReviewsFailing: ['berth_admission_errors_total{code="503"}', RISING, ALWAYS],
  BerthWatchBroken: ['berth_watch_healthy{}', '0x60', ALWAYS],
  BerthCertificateExpiring: [
    'berth_certificate_expiry_timestamp_seconds{}',
    '86400x60',
    '9000000x60',
  ],
  BerthFightingOverObject: ['berth_held_writes_total{}', RISING, ALWAYS],
  BerthDroppingLogs: ['berth_log_lines_dropped_total{}', RISING, ALWAYS],
  BerthHasNoLeader: ['berth_leader{}', '0x60', ALWAYS],
  BerthNamespaceWithoutSlice: ['berth_slice_namespaces_without_slice{}', ALWAYS, '0x60'],
  BerthEnrichedLate: ['berth_enrichment_late_total{}', firstSeen(3), ALWAYS],
  BerthVolumeConflicts: [
    'berth_admission_decisions_total{reason="topology-conflict"}',
    firstSeen(3),
    ALWAYS,
  ],
  BerthHasNoFreshLoad: ['berth_load_aware_fresh_nodes{}', '0x60', ALWAYS],
  BerthNodeMetricConfigInvalid: ['berth_node_metric_config_invalid{}', ALWAYS, '0x60'],
  BerthMetricsApiFailing: ['berth_node_metric_api_failing{}', ALWAYS, '0x60'],
  BerthNoPoolFits: ['berth_selection_unplaced_pods{reason="no-pool-fits"}', ALWAYS, '0x60'],
  BerthPoolInvalid: ['berth_selection_pools{state="invalid"}', ALWAYS, '0x60'],
  BerthScalingBlocked: ['berth_selection_scaling_blocked{}', ALWAYS, '0x60'],
  BerthDnsZoneUnavailable: ['berth_dns_zone_healthy{}', '0x60', ALWAYS],
  BerthDnsNamesNotPublished: ['berth_dns_problems{reason="dns-name-taken"}', ALWAYS, '0x60'],
  BerthDrift: ['berth_drift_pods{}', ALWAYS, '0x60'],
  BerthPodsOffSlice: ['berth_slice_pods{slice="red",state="no-address"}', ALWAYS, '0x60'],
  BerthDriftScansFailing: ['berth_drift_scans_total{result="failed"}', RISING, ALWAYS],
};

describeWith('the alerts, in real Prometheus', ['helm', 'promtool'], () => {
  const scratch = new Scratch();
  let rules;
  beforeAll(async () => {
    const { spec } = (await renderChart(VALUES)).find(({ kind }) => kind === 'PrometheusRule');
    scratch.write('rules.json', spec);
    [{ rules }] = spec.groups;
  });
  afterAll(() => scratch.remove());

  test('each has a case here, and a runbook in the manual', () => {
    expect(rules.map(({ alert }) => alert).sort()).toEqual(Object.keys(CASES).sort());
    for (const { alert, annotations } of rules) {
      expect(annotations.runbook_url).toBe(
        `https://docs.example/berth/operating/alerts.md#${alert.toLowerCase()}`,
      );
      expect(readFileSync(`${ROOT}/docs/operating/alerts.md`, 'utf8')).toContain(`\n## ${alert}\n`);
    }
  });

  test('with two clusters in one Prometheus, each fires for the one with the fault alone', async () => {
    const tests = Object.entries(CASES).map(([alert, [series, bad, good]]) => ({
      name: alert,
      interval: '1m',
      input_series: Object.entries({ bad, good }).map(([cluster, values]) => ({
        series: series.replace('{', `{cluster="${cluster}",`),
        values,
      })),
      promql_expr_test: [
        {
          expr: `count by (cluster) (ALERTS{alertname="${alert}", alertstate="firing"})`,
          eval_time: '60m',
          exp_samples: [{ labels: '{cluster="bad"}', value: 1 }],
        },
      ],
    }));
    const file = scratch.write('tests.json', {
      rule_files: ['rules.json'],
      evaluation_interval: '1m',
      tests,
    });
    const { status, stdout, stderr } = await run(tool('promtool'), ['test', 'rules', file]);
    expect(status === 0 ? '' : stdout + stderr).toBe('');
  });

  test("promtool objects to no metric but the three released gauges of prom-client's that end in _total", async () => {
    const berth = await startBerth({ state: [] });
    const { text } = await berth.probe('/metrics');
    await berth.kill();
    expect(text).toMatch(/^berth_build_info\{version="\d/m);
    const { stderr } = await run(tool('promtool'), ['check', 'metrics'], { input: text });
    expect(stderr.match(/^\w+/gm).sort()).toEqual(
      ['handles', 'requests', 'resources'].map((name) => `berth_nodejs_active_${name}_total`),
    );
  });
});
