// The tree of status bits under a seal.

import type { Bytes } from "./bytes.js";

/** How many entries' bits one leaf of the status tree holds. */
export const CHUNK_BITS = 256;

/** Returns the tree of chunks to which a seal commits. */
export function statusTree(seal: { size: number; statusRoot: Bytes }): { size: number; root: Bytes } {
  return { size: Math.ceil(seal.size / CHUNK_BITS), root: seal.statusRoot };
}

/** Reads an entry's bit from the chunk that holds it. */
export function statusBit(chunk: Uint8Array, index: number): boolean {
  const bit = index % CHUNK_BITS;
  return ((chunk[bit >> 3]! >> (bit & 7)) & 1) === 1;
}
