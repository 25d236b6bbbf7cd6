/** A Kubernetes quantity in billionths of its unit, the finest step that the API keeps. */
export type Nanos = bigint;

export const NANOS_PER_UNIT = 1_000_000_000n;

// The bounds on digits keep a hostile value from becoming an enormous bigint.
const QUANTITY =
  /^([+-]?)(\d{0,40})(?:\.(\d{0,40}))?(?:([KMGTPE])i|([numkMGTPE])|[eE]([+-]?\d{1,2}))?$/;
const DECIMAL_EXPONENTS: Readonly<Record<string, number>> = {
  n: -9,
  u: -6,
  m: -3,
  k: 3,
  M: 6,
  G: 9,
  T: 12,
  P: 15,
  E: 18,
};

/** Reads a string or a bare number exactly. Like the API server, it rounds away from zero. */
export function parseQuantity(value: unknown): Nanos | undefined {
  if (typeof value !== 'string' && typeof value !== 'number' && typeof value !== 'bigint')
    return undefined;
  const match = QUANTITY.exec(String(value).trim());
  if (match === null) return undefined;
  const [, sign, whole = '', fraction = '', binary, decimal = '', exponent] = match;
  if (whole + fraction === '') return undefined;

  const multiplier = binary ? 1024n ** BigInt('KMGTPE'.indexOf(binary) + 1) : 1n;
  const power = 9 - fraction.length + (DECIMAL_EXPONENTS[decimal] ?? Number(exponent ?? 0));
  return timesPowerOfTen(BigInt(`${sign}${whole}${fraction}`) * multiplier, power);
}

/** Rounds away from zero. */
function timesPowerOfTen(value: bigint, power: number): bigint {
  if (value < 0n) return -timesPowerOfTen(-value, power);
  const scale = 10n ** BigInt(Math.abs(power));
  return power >= 0 ? value * scale : (value + scale - 1n) / scale;
}

/** Cores or bytes as a float: good for gauges and ratios, not for comparing. */
export function toUnits(quantity: Nanos): number {
  return Number(quantity / NANOS_PER_UNIT) + Number(quantity % NANOS_PER_UNIT) / 1e9;
}

/** `2` or `1250m`, rounded up to a thousandth. The form for CPU and for counts. */
export function formatDecimal(quantity: Nanos): string {
  const thousandths = timesPowerOfTen(quantity, -6);
  return thousandths % 1000n === 0n ? String(thousandths / 1000n) : `${thousandths}m`;
}

/** Whole bytes, rounded up, under the largest binary suffix that divides them evenly. */
export function formatBinary(quantity: Nanos): string {
  let amount = timesPowerOfTen(quantity, -9);
  let suffix = '';
  for (const prefix of 'KMGTPE') {
    if (amount === 0n || amount % 1024n !== 0n) break;
    amount /= 1024n;
    suffix = `${prefix}i`;
  }
  return `${amount}${suffix}`;
}
