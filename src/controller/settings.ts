import * as z from 'zod';
import { objectNameSchema } from '../kube/names.js';

/** The longest Lease that Berth can be configured to take. */
export const MAX_LEASE_SECONDS = 600;

export const leaderElectionSchema = z.strictObject({
  leaseName: objectNameSchema
    .default('berth')
    .describe('The Lease that elects the replica which runs controllers.'),
  leaseSeconds: z
    .int()
    .min(2)
    .max(MAX_LEASE_SECONDS)
    .default(15)
    .describe('How long after a leader dies another takes over.'),
});
