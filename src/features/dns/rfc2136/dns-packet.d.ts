// Modules of dns-packet that its type declarations leave out.
declare module 'dns-packet/rcodes.js' {
  export function toString(code: number): string;
}
declare module 'dns-packet/types.js' {
  export function toString(code: number): string;
  export function toType(name: string): number;
}
