// Checks of one entry, for those who look into a log. Neither approves anything.

import { openReceipt } from "./checkpoint.js";
import type { MerklePath } from "./merkle.js";
import { parsePolicy } from "./policy.js";
import { openProof } from "./proof.js";
import { demand, Judgement, type Step, when } from "./refusal.js";

/** What a proof shows of one entry. It is no verdict: the entry may have ended, or expired. */
export interface EntryReport {
  readonly scope: "entry";
  readonly leaf: string;
  /** The entry's status bit. If it is set, the signatures were checked too. */
  readonly inForce: boolean;
  /** From the leaf to the checkpoint's root. */
  readonly path: MerklePath;
  /** The 256 status bits among which is this entry's. */
  readonly statusChunk: Uint8Array;
  /** From that chunk to the seal's status root. */
  readonly statusPath: MerklePath;
  readonly steps: readonly Step[];
}

/** What a receipt shows of a leaf. It says nothing of whether the leaf is in force. */
export interface ReceiptReport {
  readonly scope: "receipt";
  /** The time by which a quorum had seen the leaf. */
  readonly witnessed: Date;
  readonly path: MerklePath;
  readonly steps: readonly Step[];
}

/** Checks a proof, and reports on the entry at `index`. It rejects with a Refusal if the proof fails or lacks that entry. */
export async function inspectEntry(
  policy: string | object,
  proof: string | Uint8Array,
  index: number,
  now: Date = new Date(),
): Promise<EntryReport> {
  const j = new Judgement();
  const readIndex = () => demand(Number.isSafeInteger(index) && index >= 0, "the index must be a whole number");
  const [opened] = await openProof(j, await parsePolicy(policy), proof, now.getTime(), readIndex);
  const find = () => {
    const entry = opened.included.find((e) => e.index === index);
    demand(entry, `the proof does not hold entry ${index}`, "not-logged");
    const vouched = opened.entries.includes(entry) || opened.current.entry === entry;
    demand(vouched || !entry.inForce, `the signer of entry ${index} cannot be checked`, "bad-signer");
    return entry;
  };
  const { leaf, inForce, path, statusChunk, statusPath } = await j.gate(
    "entry",
    find,
    (e) => `entry ${index} is a ${e.kind}, and its bit in the seal is ${e.inForce ? "1: in force" : "0: not in force"}`,
  );
  return { steps: j.conclude(), scope: "entry", leaf, inForce, path, statusChunk, statusPath };
}

/** Checks that a receipt includes a leaf under a witnessed checkpoint, or rejects with a Refusal. */
export async function inspectReceipt(policy: string | object, leaf: string, receipt: string): Promise<ReceiptReport> {
  const j = new Judgement();
  const { tlog } = await parsePolicy(policy);
  const { witnessed, path } = await j.gate(
    "receipt",
    () => openReceipt(tlog, leaf, receipt),
    (r) =>
      `the leaf is at index ${r.path.index} of a tree that the log signed, and a quorum had cosigned by ${when(r.witnessed)}`,
  );
  return { steps: j.conclude(), scope: "receipt", witnessed: new Date(witnessed), path };
}
