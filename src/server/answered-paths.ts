import type { onRequestHookHandler } from 'fastify';
import { HttpError } from './http-error.js';
import type { Route } from './review-handler.js';

export const SECRET_SEGMENT = '/:secret';

export interface AnsweredPaths {
  has(path: string): boolean;
  /** Brings `has` up to date. */
  read(): Promise<unknown>;
}

/** An entry that has no path yet calls `/`, which cannot say which feature it is for. */
export function urlsOf({ path, feature, only }: Route): string[] {
  return [path, (feature ?? only) ? path + SECRET_SEGMENT : '/'];
}

/** Refuses any other path, before the body is read. */
export function onlyAt(paths: AnsweredPaths): onRequestHookHandler {
  const refusal = new HttpError(
    403,
    'Berth answers only at the paths in its registration. For a registration of your own, set openRoutes.',
  );
  return ({ url }, _reply, done) => {
    const [path = ''] = url.split('?', 1);
    if (paths.has(path)) return done();
    paths.read().then(
      () => done(paths.has(path) ? undefined : refusal),
      () => done(new HttpError(503, 'Berth cannot read its registration.')),
    );
  };
}
