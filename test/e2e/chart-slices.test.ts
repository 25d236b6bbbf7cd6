import { entryNamesOf } from '../../src/admission/registration.js';
import { FEATURES } from '../../src/features/registry.js';
import { CHART, renderChart } from '../support/chart.js';
import { run } from '../support/processes.js';
import { describeWith, tool } from '../support/tools.js';

const SLICE_API = '--api-versions=networking.kubeslice.io/v1beta1/Slice';
const GROUP = 'admissionregistration.k8s.io';

describeWith("the chart's objects for slices", ['helm'], () => {
  const render = (...flags) =>
    run(tool('helm'), [
      'template',
      'berth',
      CHART,
      '--set=image.repository=berth,admissionPolicy.enabled=true',
      '--show-only=templates/admission-policy.yaml',
      ...flags,
    ]);

  test('the policy that reads Slices is installed only where they are served', async () => {
    expect((await render('--kube-version=1.36.2')).stdout).not.toContain('paramKind');
    expect((await render('--kube-version=1.36.2', SLICE_API)).stdout).toContain('paramKind');
  });

  test.each([
    ['--kube-version=1.34.3', 'v1beta1'],
    ['--kube-version=1.36.2', 'v1'],
    [`--api-versions=${GROUP}/v1beta1/MutatingAdmissionPolicy`, 'v1beta1'],
  ])("with %s the policy's version is %s", async (flag, version) => {
    const versions = (await render(flag)).stdout.match(/^apiVersion: .*/gm);
    expect(new Set(versions)).toEqual(new Set([`apiVersion: ${GROUP}/${version}`]));
  });

  test("with neither, the chart asks for the cluster's", async () => {
    expect(await render()).toMatchObject({
      status: 1,
      stderr: expect.stringContaining("Pass the cluster's --kube-version"),
    });
  });

  test.each([
    [false, 0],
    [false, 40],
    [true, 2],
  ])(
    'with policy %s and %i slices, the entries are those of the rules',
    async (hasPolicy, values) => {
      const slices = Array.from({ length: values }, (_, index) => ({ name: `S_${index}` }));
      const objects = await renderChart({
        admissionPolicy: { enabled: hasPolicy },
        config: { slice: { slices }, loadAware: { enabled: true } },
        webhooks: { sliceCorrections: { failurePolicy: 'Fail' } },
      });
      const entries = objects.flatMap(({ webhooks = [] }) => webhooks);
      const failsClosed = (name) =>
        entries.some((entry) => entry.name === name && entry.failurePolicy === 'Fail');
      expect(entries.map(({ name }) => name)).toEqual(
        FEATURES.flatMap(({ rule }) =>
          rule ? entryNamesOf(rule, { hasPolicy, values, failsClosed }) : [],
        ),
      );
    },
  );

  test.each([
    [{}, true],
    [{ sliceGuard: null }, true],
    [{ sliceGuard: { enabled: false } }, false],
    [{ config: { slice: { mode: 'audit' } } }, false],
    [{ webhookConfiguration: { enabled: false } }, false],
  ])('with %j, whether there is a guard is %s', async (values, expected) => {
    const names = (await renderChart(values)).map(({ metadata }) => metadata.name);
    expect(names.includes('berth-slice-guard')).toBe(expected);
  });
});
