// The C2SP tlog-policy text: a log's keys, its witnesses and their quorum.

import { base64, type Bytes, concat, hex, sha256 } from "./bytes.js";
import { verifyEd25519 } from "./key.js";
import { origin } from "./predicate.js";
import { demand, Fault, quote } from "./refusal.js";

const MAX_KEYS = 100;
const ED25519 = 0x01;
const ED25519_COSIGNATURE = 0x04;
const ML_DSA_44 = 0x06;

/** The form of a key's name in a signed note. */
export const KEY_NAME = /^[^+\p{White_Space}]+$/u;

/** A key that signs checkpoints. */
export interface NoteKey {
  readonly name: string;
  /** The four bytes, in hex, that start its signatures. */
  readonly hash: string;
  readonly role: "log" | "witness";
  readonly postQuantum: boolean;
  readonly verify: (message: Bytes, signature: Bytes) => Promise<boolean>;
}

/** Says whether a set of witnesses is enough. */
export type Quorum = (witnesses: ReadonlySet<NoteKey>) => boolean;

/** A parsed tlog-policy. */
export interface TlogPolicy {
  readonly origin: string;
  readonly keys: readonly NoteKey[];
  readonly quorum: Quorum;
}

async function mlDsa(key: Bytes): Promise<NoteKey["verify"]> {
  try {
    const { ml_dsa44 } = await import("@noble/post-quantum/ml-dsa.js");
    return async (message, signature) => signature.length === 2420 && ml_dsa44.verify(signature, message, key);
  } catch {
    throw new Fault("malformed", "an ML-DSA-44 witness needs the package @noble/post-quantum, which did not load");
  }
}

/** Reads `name+hash+base64`. `seen` holds the public keys read so far, and gains this one. */
async function parseNoteKey(text: string, role: NoteKey["role"], seen: Set<string>): Promise<NoteKey> {
  const [, name = "", stated = "", encoded = ""] = /^([^+]*)\+([0-9a-fA-F]{8})\+(.*)$/.exec(text) ?? [];
  const typed = base64(encoded, false);
  demand(KEY_NAME.test(name) && typed, `${quote(text)} is not a key of the form name+hash+base64`);
  const key = typed.slice(1);
  const hashAs = async (type: number) => hex((await sha256(name, "\n", type, key)).subarray(0, 4));

  const type = typed[0] ?? 0;
  const postQuantum = type === ML_DSA_44;
  const types = role === "log" ? [ED25519] : [ED25519, ED25519_COSIGNATURE, ML_DSA_44];
  demand(
    types.includes(type) && key.length === (postQuantum ? 1312 : 32),
    `${quote(name)} has no key that a ${role} may use`,
  );
  demand(stated.toLowerCase() === (await hashAs(type)), `the hash of ${quote(name)} is not that of its key`);
  demand(!postQuantum || concat(name).length <= 255, `the name ${quote(name)} is too long for ML-DSA-44`);
  demand(!seen.has(hex(key)), `the key of ${quote(name)} appears twice`);
  demand(seen.add(hex(key)).size <= MAX_KEYS, `there are more than ${MAX_KEYS} keys`);

  const hash = await hashAs(role === "witness" && type === ED25519 ? ED25519_COSIGNATURE : type);
  return { name, hash, role, postQuantum, verify: postQuantum ? await mlDsa(key) : (m, s) => verifyEd25519(key, m, s) };
}

/** Reads a tlog-policy text. */
export async function parseTlogPolicy(text: string): Promise<TlogPolicy> {
  const keys: NoteKey[] = [];
  const seen = new Set<string>();
  const named = new Map<string, Quorum>();
  const grouped = new Set<string>();
  let quorum: Quorum | undefined;

  const define = (name: string, q: Quorum) => {
    demand(name !== "none" && !named.has(name), `the name ${quote(name)} is taken`);
    named.set(name, q);
  };
  const lookUp = (name: string) => {
    const q = named.get(name);
    demand(q, `${quote(name)} is not defined before it is used`);
    return q;
  };

  for (const line of text.split("\n")) {
    const [verb = "", name = "", ...rest] = line.trim().split(/\s+/);
    if (verb === "" || verb.startsWith("#")) continue;
    if (verb === "log" && rest.length <= 1) {
      keys.push(await parseNoteKey(name, verb, seen));
    } else if (verb === "witness" && rest[0] && rest.length <= 2) {
      const key = await parseNoteKey(rest[0], verb, seen);
      keys.push(key);
      define(name, (witnesses) => witnesses.has(key));
    } else if (verb === "group" && rest.length >= 2) {
      const [k = "", ...names] = rest;
      const need = k === "any" ? 1 : k === "all" ? names.length : /^\d+$/.test(k) ? Number(k) : 0;
      demand(need >= 1 && need <= names.length, `group ${quote(name)} cannot need ${quote(k)} of ${names.length}`);
      const members = names.map((member) => {
        demand(!grouped.has(member), `${quote(member)} is a member twice`);
        grouped.add(member);
        return lookUp(member);
      });
      define(name, (witnesses) => members.filter((m) => m(witnesses)).length >= need);
    } else {
      demand(verb === "quorum" && name && rest.length === 0, `tlog_policy cannot have the line ${quote(line)}`);
      demand(name !== "none", "quorum none is refused: witnesses are the only source of time");
      demand(!quorum, "tlog_policy has two quorum lines");
      quorum = lookUp(name);
    }
  }

  const origins = new Set(keys.filter((k) => k.role === "log").map((k) => k.name));
  demand(origins.size === 1, "tlog_policy must name exactly one log");
  demand(quorum, "tlog_policy has no quorum line");
  return { origin: origin([...origins][0], "the log's name"), keys, quorum };
}
