import { join } from 'node:path';
import { ROOT } from '../../support/scratch.js';
import { addDisk, inZones, storageClass } from '../../support/storage.js';

const ZONES = ['zone-b', 'zone-a', 'zone-c'];

export const scene = {
  title: "Volume topology: Kafka's brokers in streaming are pinned to their disks' zones",
  async prepare(plane) {
    await plane.addNamespace('streaming', {
      'berth.dev/enrichment': 'enabled',
      'berth.dev/volume-topology': 'override-spread',
    });
    await plane.api.create(storageClass('zonal', ZONES));
    for (const [index, zone] of ZONES.entries()) {
      const names = { namespace: 'streaming', name: `data-kafka-${index}` };
      await addDisk(plane.api, { ...names, storageClassName: 'zonal' }, [inZones(zone)]);
    }
    return {
      tips: [
        'kubectl -n streaming get pods -o wide',
        "kubectl -n streaming get pod kafka-0 -o jsonpath='{.spec.affinity}{.metadata.annotations}'",
        'berth explain -n streaming statefulset/kafka',
      ],
    };
  },
  async populate(plane) {
    await plane.kubectl(['apply', '-f', join(ROOT, 'manifests/examples/workloads/kafka.yaml')]);
  },
};
