import { type Bytes, equal, hex, sha256 } from "./bytes.js";

/** One step up an inclusion path. Hashes are in hex. */
export interface PathNode {
  /** The hash that the proof supplies, and the side on which it is joined. */
  readonly sibling: string;
  readonly side: "left" | "right";
  /** The sibling covers the leaves from `start` up to, and not including, `end`. */
  readonly start: number;
  readonly end: number;
  /** The result of joining it. */
  readonly hash: string;
}

/** A verified inclusion path in an RFC 6962 tree. */
export interface MerklePath {
  readonly index: number;
  readonly size: number;
  readonly leafHash: string;
  /** From the leaf to the root. */
  readonly nodes: readonly PathNode[];
  readonly root: string;
}

/** Returns the path, laid out, if it includes the leaf at that index in the tree. */
export async function include(
  leaf: string | Bytes,
  index: number,
  path: readonly Bytes[],
  tree: { size: number; root: Bytes },
): Promise<MerklePath | undefined> {
  const siblings: Pick<PathNode, "side" | "start" | "end">[] = [];
  for (let start = 0, end = tree.size; end - start > 1;) {
    let half = 1;
    while (2 * half < end - start) half *= 2;
    const middle = start + half;
    if (index < middle) {
      siblings.unshift({ side: "right", start: middle, end });
      end = middle;
    } else {
      siblings.unshift({ side: "left", start, end: middle });
      start = middle;
    }
  }
  if (index >= tree.size || path.length !== siblings.length || path.some((h) => h.length !== 32)) return undefined;

  let hash = await sha256(0, leaf);
  const leafHash = hex(hash);
  const nodes: PathNode[] = [];
  for (const [i, place] of siblings.entries()) {
    const sibling = path[i]!;
    hash = await (place.side === "left" ? sha256(1, sibling, hash) : sha256(1, hash, sibling));
    nodes.push({ ...place, sibling: hex(sibling), hash: hex(hash) });
  }
  return equal(hash, tree.root) ? { index, size: tree.size, leafHash, nodes, root: hex(hash) } : undefined;
}

/** Returns the root of all leaves before the last, from the last leaf's path. */
export async function fold(path: readonly Bytes[]): Promise<Bytes> {
  let hash = path[0] ?? (await sha256());
  for (const sibling of path.slice(1)) hash = await sha256(1, sibling, hash);
  return hash;
}
