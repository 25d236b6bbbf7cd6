/** Far more than there are zones, machine types or policies. Past it, the interner starts again. */
const MAX_VALUES = 256;
/** A longer value is seldom repeated, and its text would only add to the memory that it takes. */
const MAX_TEXT_LENGTH = 2048;

/**
 * Returns a function that maps equal values to one copy, which nobody may change. A full garbage
 * collection stops admission for a time that follows the number of live objects, so caches of tens
 * of thousands should not each hold their own copy of the same small structure.
 */
export function interner<T>(): (value: T) => T {
  const byText = new Map<string, T>();
  return (value) => {
    const text = JSON.stringify(value);
    const known = byText.get(text);
    if (known !== undefined) return known;
    if (byText.size === MAX_VALUES) byText.clear();
    if (text.length <= MAX_TEXT_LENGTH) byText.set(text, value);
    return value;
  };
}
