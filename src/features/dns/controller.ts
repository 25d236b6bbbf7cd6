import type { Controller } from '../../controller/controller.js';
import { endpointSource } from './dnsendpoint/objects.js';
import type { DnsSettings } from './settings.js';
import { watchedSources } from './watchers/start.js';

export function dnsController(settings: DnsSettings, ownNamespace: string): Controller {
  const stored =
    settings.provider === 'dnsendpoint'
      ? endpointSource(ownNamespace, settings.ownerId)
      : undefined;
  return {
    name: 'dns',
    sources: [...watchedSources(settings), ...(stored ? [stored] : [])],
    async run(context) {
      const { lead } = await import('./term.js');
      await lead(context, { settings, ownNamespace, stored });
    },
  };
}
