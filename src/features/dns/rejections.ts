import { jsonEqual } from '../../kube/json.js';
import { backoffDelay } from '../../runtime/backoff.js';
import type { Change, Rejection } from './provider.js';

interface Rejected extends Rejection {
  readonly change: Change;
  readonly failures: number;
  retryAt: number;
  /** The provider took another name's change after it had rejected this one. */
  isNameFault: boolean;
}

const RETRY = { initialMs: 2000, maxMs: 300_000 };

/** A zone's rejected changes. Each waits out a backoff of its own, so it delays no other. Times are monotonic. */
export class Rejections {
  /** In the order of their latest attempt. */
  readonly #byName = new Map<string, Rejected>();
  /** A name that had been rejected got through. What stopped it may have stopped the others too. */
  #isMended = false;

  rejected(change: Change, rejection: Rejection, now: number): void {
    const earlier = this.#byName.get(change.name);
    const failures = (earlier?.failures ?? 0) + 1;
    const isNameFault = earlier?.cause === rejection.cause && earlier.isNameFault;
    const retryAt = now + backoffDelay(RETRY, failures);
    this.#byName.delete(change.name);
    this.#byName.set(change.name, { ...rejection, change, failures, retryAt, isNameFault });
  }

  accepted(name: string): void {
    if (this.#byName.delete(name)) this.#isMended = true;
  }

  /** Whether it is not known if the name's rejection is its own fault or the zone's. */
  isInDoubt(name: string): boolean {
    const rejected = this.#byName.get(name);
    return rejected !== undefined && countsAgainstZone(rejected) && !rejected.isZoneFault;
  }

  /** The provider has just rejected these names, and takes another. Older rejections may be over, so they are due. */
  blameNames(names: ReadonlySet<string>): void {
    for (const rejected of this.#zoneFaults()) {
      if (names.has(rejected.change.name)) rejected.isNameFault = true;
      else if (!rejected.isZoneFault) rejected.retryAt = 0;
    }
  }

  /** Whether `change` must not be sent yet. A name that now needs another change, or none, starts afresh. */
  mustWait(name: string, change: Change | undefined, now: number): boolean {
    if (!jsonEqual(this.#byName.get(name)?.change, change)) this.#byName.delete(name);
    return (this.#byName.get(name)?.retryAt ?? now) > now;
  }

  /** Ends the backoff of one name, to learn whether the cause is gone. */
  retryOne(): void {
    const [rejected] = this.#zoneFaults();
    if (rejected) rejected.retryAt = 0;
  }

  takeDue(now: number): string[] {
    if (this.#isMended) for (const rejected of this.#byName.values()) rejected.retryAt = 0;
    this.#isMended = false;
    return [...this.#byName].flatMap(([name, { retryAt }]) => (retryAt <= now ? name : []));
  }

  nextRetryAt(): number {
    let earliest = Infinity;
    for (const { retryAt } of this.#byName.values())
      earliest = Math.min(earliest, this.#isMended ? 0 : retryAt);
    return earliest;
  }

  has(name: string): boolean {
    return this.#byName.has(name);
  }

  causeAt(name: string): string | undefined {
    const rejected = this.#byName.get(name);
    return rejected && isLasting(rejected) ? rejected.cause : undefined;
  }

  /** For the zone's health. */
  summary(): string | undefined {
    const [first, ...others] = this.#zoneFaults();
    const more = others.length > 0 ? ` and ${others.length} more` : '';
    return first && `cannot change ${first.change.name}${more}: ${first.cause}`;
  }

  #zoneFaults(): Rejected[] {
    return [...this.#byName.values()].filter(countsAgainstZone);
  }
}

/** BIND refuses addresses at a name with an underscore, so such a name needs no other to compare with. */
function countsAgainstZone(rejected: Rejected): boolean {
  return isLasting(rejected) && !rejected.isNameFault && !rejected.change.name.includes('_');
}

/** A first conflict with another writer is not reported, because reading the zone again resolves it. */
function isLasting({ stale, failures }: Rejected): boolean {
  return !stale || failures > 1;
}
