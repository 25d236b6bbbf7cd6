import { defineReasons } from '../../runtime/reasons.js';

export const problemReasons = defineReasons({
  'dns-name-invalid': {
    summary: 'The name is not a valid DNS name.',
    remedy: 'Correct the annotation or the host. Write an international name in Punycode.',
    warn: true,
  },
  'dns-target-invalid': {
    summary:
      'An address or host name in the status or the target annotation cannot be used, and was left out.',
    remedy: 'Correct the annotation, or whatever writes the status.',
    warn: true,
  },
  'dns-ttl-invalid': {
    summary: 'The TTL annotation is not valid, and was ignored.',
    remedy: 'Give whole seconds or a duration such as 10m, from 1 to 2147483647 seconds.',
    warn: true,
  },
  'dns-annotation-ignored': {
    summary: "The object has an annotation of external-dns's that Berth does not obey there.",
    remedy: 'Remove the annotation, unless an external-dns still reads it.',
    warn: true,
  },
  'dns-withheld': {
    summary:
      'Berth cannot obey an annotation that may hide an address, so it publishes no new record for the object.',
    remedy: 'Correct or remove the annotation, or label the object berth.dev/exclude=true.',
    warn: true,
  },
  'dns-outside-zones': {
    summary: 'The name is in none of the configured zones.',
    remedy: 'Use another name, or add its zone to dns.zones.',
    warn: true,
  },
  'dns-domain-not-allowed': {
    summary: "The name is outside the namespace's berth.dev/dns-domains.",
    remedy: 'Use a name in those domains, or ask whoever manages the namespace to add one.',
    warn: true,
  },
  'dns-too-many-names': {
    summary: 'The object has more names than dns.maxNamesPerObject, so the rest were left out.',
    remedy: 'Split the object, or raise dns.maxNamesPerObject.',
    warn: true,
  },
  'dns-name-failed': {
    summary: 'Berth failed on this name, and left its records as they were.',
    remedy: 'Please report it, with the message.',
    warn: true,
  },
  'dns-service-unsupported': {
    summary: 'The Service is neither a LoadBalancer nor a NodePort with a single annotation.',
    remedy: "Change the Service's type or its annotations.",
    warn: true,
  },
  'dns-no-targets': {
    summary: 'The object has no address to publish.',
    remedy:
      "Check the status of the load balancer or Gateway, or the nodes' addresses, labels and endpoints.",
    warn: true,
  },
  'dns-name-taken': {
    summary:
      'The name belongs to another namespace, is in its domain, or overlaps it through a wildcard.',
    remedy:
      'Use another name, or ask whoever manages the namespaces to give yours the domain with berth.dev/dns-domains.',
    warn: true,
  },
  'dns-foreign-record': {
    summary: "A record without this Berth's marker is in the way.",
    remedy: 'Use another name, delete the record, or hand it over by adding a marker.',
    warn: true,
  },
  'dns-cname-dropped': {
    summary: "A CNAME cannot stand beside other values, at a zone's apex, or point at itself.",
    remedy: 'Give the load balancer a name of its own.',
    warn: true,
  },
  'dns-too-many-values': {
    summary: 'The name has more addresses than dns.maxValuesPerSet, so some were left out.',
    remedy: "Raise dns.maxValuesPerSet, and the server's own limit with it.",
    warn: true,
  },
  'dns-change-rejected': {
    summary: "The provider rejected this name's change, and accepts others.",
    remedy: "Read the server's log. BIND, for one, refuses an underscore in an A record's name.",
    warn: true,
  },
  'dns-zone-unavailable': {
    summary: 'The zone could not be read or written.',
    remedy:
      'Check that the server is up, serves the zone, and lets the key transfer and update it.',
    warn: true,
  },
  'dns-key-rejected': {
    summary: 'The TSIG secret cannot be read, or the server has another key.',
    remedy: "Make the key's name, algorithm and secret the same on both sides.",
    warn: true,
  },
  'dns-clock-skewed': {
    summary: "Berth's clock and the server's are too far apart for a TSIG signature.",
    remedy: 'Synchronise the clocks.',
    warn: true,
  },
  'dns-dry-run': { summary: 'A change was withheld, because dns.dryRun is on.' },
});

/** Of the Event that sums an object up. */
export const summaryReasons = defineReasons({
  'dns-published': { summary: "The object's names are published." },
  'dns-nothing-published': {
    summary: 'Berth now publishes no name for the object, and has no problem to report.',
  },
});

export const reasons = {
  ...problemReasons,
  ...summaryReasons,
  ...defineReasons({
    'dns-names': { summary: 'The object asks for DNS names.' },
    'dns-no-names': { summary: 'The object gives no DNS name.' },
  }),
};
