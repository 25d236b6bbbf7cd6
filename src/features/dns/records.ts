import { isIP, SocketAddress } from 'node:net';
import { hostNameFlaw, normaliseName } from './names.js';

export const ADDRESS_TYPES = ['A', 'AAAA'] as const;

/** The types that Berth publishes, in the order that it lists them. */
export const RECORD_TYPES: readonly string[] = [...ADDRESS_TYPES, 'CNAME'];

/** Where a name should point. The value is normalised, so equal targets are equal strings. */
export interface RecordTarget {
  readonly type: 'A' | 'AAAA' | 'CNAME';
  readonly value: string;
}

/** All the values of one type at one name. */
export interface RecordSet {
  readonly type: string;
  readonly ttl: number;
  /** Sorted. */
  readonly values: readonly string[];
}

/** What Berth publishes at one name, and for whom. */
export interface Publication {
  readonly namespace: string;
  /** In the order of RECORD_TYPES. */
  readonly sets: readonly RecordSet[];
}

/** An IPv4-mapped address counts as IPv4. Undefined for anything that DNS cannot carry. */
export function addressTarget(text: string): RecordTarget | undefined {
  const family = isIP(text);
  if (family === 4) return { type: 'A', value: text };
  if (family === 0 || text.includes('%')) return undefined;
  const { address } = new SocketAddress({ address: text, family: 'ipv6' });
  const mapped = /^::ffff:(\d+\.[\d.]+)$/.exec(address)?.[1];
  return mapped ? { type: 'A', value: mapped } : { type: 'AAAA', value: address };
}

export function hostTarget(text: string): RecordTarget | undefined {
  const value = normaliseName(text);
  return hostNameFlaw(value) === undefined ? { type: 'CNAME', value } : undefined;
}

/** The distinct values of one type, sorted. */
export function valuesOf(
  holders: readonly { readonly targets: readonly RecordTarget[] }[],
  type: RecordTarget['type'],
): string[] {
  const ofType = holders.flatMap(({ targets }) => targets).filter((each) => each.type === type);
  return [...new Set(ofType.map(({ value }) => value))].sort();
}

/** For logs and Events: `A 192.0.2.1 192.0.2.2 (TTL 60)`. */
export function describeSets(sets: readonly RecordSet[]): string {
  return sets.map(({ type, ttl, values }) => `${type} ${values.join(' ')} (TTL ${ttl})`).join(', ');
}
