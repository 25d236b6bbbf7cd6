import type { AddressInfo, Server } from 'node:net';
import type { FastifyInstance } from 'fastify';
import { codeOf, messageOf, UnavailableError } from '../runtime/errors.js';

export interface Address {
  readonly host: string;
  /** 0 picks a free port. */
  readonly port: number;
}

const CAUSES: Readonly<Record<string, string>> = {
  EADDRINUSE: 'the port is already in use',
  EACCES: 'permission denied',
  EADDRNOTAVAIL: 'this machine has no such address',
  ENOTFOUND: 'the host name does not resolve',
};

/** Resolves with the port. */
export async function listen(
  app: Pick<FastifyInstance, 'listen'> & { server: Server },
  { host, port }: Address,
): Promise<number> {
  try {
    await app.listen({ host, port });
  } catch (error) {
    // `::` takes both families, and so means every address even on a node without IPv6.
    if (host === '::' && codeOf(error) === 'EAFNOSUPPORT')
      return listen(app, { host: '0.0.0.0', port });
    throw new UnavailableError(
      `cannot listen on ${host}:${port}: ${CAUSES[codeOf(error) ?? ''] ?? messageOf(error)}`,
    );
  }
  return (app.server.address() as AddressInfo).port;
}
