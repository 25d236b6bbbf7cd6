import { Bind } from '../../support/bind.js';
import { DNS_LABEL, INTERNAL } from '../../support/dns-objects.js';
import { findTools, HOW_TO_GET } from '../../support/install-tools.js';

export const scene = {
  title: 'DNS: storefront publishes in example.test, where mail belongs to somebody else',
  async prepare(plane) {
    if (!findTools().named) return { tips: [`# To try this, ${HOW_TO_GET.named}.`] };
    const bind = await Bind.start({ 'example.test': { records: ['mail A 192.0.2.25'] } });
    plane.defer(() => bind.stop());
    await plane.addNamespace('storefront', DNS_LABEL);
    return {
      ...(await bind.chartSettings(plane)),
      tips: [
        'kubectl -n storefront create service nodeport stock --tcp=80',
        `kubectl -n storefront annotate service stock ${INTERNAL}=stock.example.test,mail.example.test`,
        `dig @127.0.0.1 -p ${bind.port} +short stock.example.test _berth.stock.example.test TXT`,
        'kubectl -n storefront get events',
      ],
    };
  },
};
