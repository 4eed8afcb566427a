// Check 11: for how long a subject has been public.

import { openReceipt } from "./checkpoint.js";
import { parseStatement, signedBy } from "./leaf.js";
import type { Policy } from "./policy.js";
import { type Approval, inScope, type Proof, signerOf } from "./proof.js";
import { type Judgement, onFault, type Reason, when } from "./refusal.js";

interface Sighting {
  readonly statement: Approval;
  readonly witnessed: number;
}

async function sighting(policy: Policy, proof: Proof, age: Proof["ages"][number]): Promise<Sighting | undefined> {
  const { witnessed } = await openReceipt(policy.tlog, age.leaf, age.receipt);
  const statement = await parseStatement(age.leaf);
  if ((statement.kind !== "release" && statement.kind !== "machine") || !inScope(statement, policy)) return undefined;
  for (const charter of proof.charters) {
    const key = await signerOf(statement, charter);
    if (key && (await signedBy(statement, key))) return { statement, witnessed };
  }
  return undefined;
}

/** Demands that a statement which `names` each subject was witnessed at least `minimum` milliseconds ago. */
export async function checkAge(
  j: Judgement,
  policy: Policy,
  proof: Proof,
  want: { subjects: readonly string[]; minimum: number; now: number; names: (s: Approval, subject: string) => boolean },
): Promise<void> {
  if (want.minimum === 0) return;
  const sightings = await Promise.all(
    proof.ages.map((age) =>
      onFault(
        () => sighting(policy, proof, age),
        () => undefined,
      ),
    ),
  );
  const reasons: Reason[] = [];
  let latest = 0;
  for (const subject of want.subjects) {
    const since = Math.min(...sightings.map((s) => (s && want.names(s.statement, subject) ? s.witnessed : Infinity)));
    latest = Math.max(latest, since);
    if (want.now >= since + want.minimum) continue;
    const why =
      since === Infinity ? "has no receipt that shows its age" : `is too new until ${when(since + want.minimum)}`;
    reasons.push({ code: "too-new", detail: `${subject} ${why}` });
  }
  j.record("age", reasons, reasons.length ? "" : `public since ${when(latest)}`);
}
