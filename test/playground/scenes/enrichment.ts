import { pod } from '../../support/objects.js';

export const scene = {
  title: "Enrichment: labelled pods in edge get their node's address and zone",
  async prepare(plane) {
    await plane.addNamespace('edge', { 'berth.dev/enrichment': 'enabled' });
    return {
      tips: [
        "kubectl -n edge get pod gateway -o jsonpath='{.metadata.annotations}'",
        'kubectl -n edge annotate pod gateway berth.dev/address-types=InternalIP',
        'kubectl -n edge get events',
        'kubectl -n edge run relay --image=nginx -l enrichment.zncdata.dev/enable=true',
      ],
    };
  },
  async populate(plane) {
    const labels = { 'enrichment.zncdata.dev/enable': 'true' };
    await plane.api.create(pod('edge', 'gateway', { metadata: { labels } }));
  },
};
