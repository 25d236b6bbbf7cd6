import type { Inventory } from '../cluster/inventory.js';
import type { Transport } from '../cluster/transport.js';
import type { Config } from '../config/schema.js';
import type { InstalledPolicy, Registrations } from './find.js';

export interface InspectionFlags {
  readonly state?: readonly string[];
  readonly offline?: boolean;
  readonly kubeconfig?: string;
  readonly context?: string;
  readonly config?: string;
  readonly namespace?: string;
  /** Take every feature to be in enforce mode. */
  readonly enforce?: boolean;
}

/** Tells the user something that is not the command's result. */
export type Notify = (message: string) => void;

/** Where the facts and the configuration come from. */
export interface Origin {
  readonly inventory: Inventory;
  readonly config: Config;
  /** `defaults`: none was given with files. `guessed`: the defaults stand in for an installed one that could not be had. */
  readonly configuration: 'installed' | 'given' | 'defaults' | 'guessed';
  /** For objects that name none. */
  readonly namespace: string;
  /** Only on a live cluster. */
  readonly registrations?: Registrations;
  readonly policy?: InstalledPolicy;
  readonly transport?: Transport;
  close(): void;
}
