import { slice, SLICE_CRD } from '../../support/objects.js';

/**
 * `prepare` runs before Berth starts, and returns the commands to try and any `config` or chart `values`.
 * An optional `populate(plane, prepared)` runs once Berth is ready.
 */
export const scene = {
  title: 'Slices: shop is on slice red, and lab claims to be',
  async prepare(plane) {
    await plane.addCrd(SLICE_CRD);
    await plane.addNamespace('kubeslice-system');
    await plane.api.createWithStatus(slice('red', ['shop']));
    await plane.addNamespace('shop', { 'kubeslice.io/slice': 'red' });
    await plane.addNamespace('lab', { 'kubeslice.io/slice': 'red' });
    return {
      tips: [
        'kubectl -n shop create deployment web --image=nginx',
        'kubectl -n shop get pods --show-labels',
        'kubectl -n lab create deployment web --image=nginx',
        'berth explain -n lab deploy/web',
      ],
    };
  },
};
