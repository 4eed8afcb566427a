// Checks 8 and 9: whether an image is approved.

import { checkAge } from "./age.js";
import { parsePolicy, type Policy } from "./policy.js";
import type { Predicate } from "./predicate.js";
import { type Entry, openProof, type Proof } from "./proof.js";
import { demand, Judgement, quote, type Reason, type ReasonCode, Refusal, type Step, when } from "./refusal.js";
import { matching } from "./schema.js";
import { allows, launchDigest } from "./subject.js";

/** What a hardware report says of a guest's image. */
export interface Launch {
  /** `snp:` or `tdx:`, then 96 lower-case hex digits. */
  readonly launch: string;
  /** HOST_DATA or MRCONFIGID in lower-case hex. Leaving it out claims that the report's is all zeros. */
  readonly hostConfig?: string;
  /** The VMPL of an SEV-SNP report. Leaving it out claims 0. */
  readonly vmpl?: number;
}

/** An image is approved. This says nothing of the report from which its digest came. */
export interface LaunchVerdict extends Required<Launch> {
  readonly scope: "launch";
  /** Cache nothing beyond this. */
  readonly validUntil: Date;
  readonly release: {
    readonly index: number;
    readonly name: string;
    readonly source: { readonly uri: string; readonly commit: string };
    readonly notAfter: Date;
  };
  /** The organisations that built it. */
  readonly builders: readonly string[];
  readonly steps: readonly Step[];
}

type Image = Predicate<"build"> | Predicate<"release">;
type Release = Entry<"release">;

const lists = (image: Image, digest: string) => image.launches.some((l) => l.digest === digest);
const covers = (image: Image, s: Required<Launch>) => lists(image, s.launch) && allows(image.hostConfigs, s.hostConfig);

function readLaunch({ launch, hostConfig = "", vmpl = 0 }: Launch): Required<Launch> {
  demand(vmpl === vmpl >>> 0, "vmpl must be a whole number");
  return {
    launch: launchDigest(launch, "launch"),
    hostConfig: matching(/^[0-9a-f]*$/, "lower-case hex")(hostConfig, "hostConfig"),
    vmpl,
  };
}

/** Returns who built a release, and what the policy and the charter still want. */
function reproduction(policy: Policy, proof: Proof, subject: Required<Launch>, release: Release) {
  const { uri, commit } = release.says.source;
  const signers = proof.entries
    .filter((e) => e.kind === "build")
    .filter(
      ({ inForce, says }) =>
        inForce && covers(says, subject) && says.source.uri === uri && says.source.commit === commit,
    )
    .map((b) => b.says.signer);
  const builders = [...new Set(signers.map((id) => proof.current.keys.get(id)!.organisation))].sort();
  const needed = Math.max(policy.minBuilders, proof.current.service!.minBuilders);

  const detail = `${needed} organisations must build this digest from the release's commit, and ${builders.length} did`;
  const wanting = policy.requiredBuilders
    .filter((b) => !(b.startsWith("sha256:") ? signers : builders).includes(b))
    .map((b) => `the required builder ${quote(b)} did not build it`);
  if (builders.length < needed) wanting.unshift(detail);
  return { builders, needed, reasons: wanting.map((detail): Reason => ({ code: "not-reproduced", detail })) };
}

function checkRelease(
  j: Judgement,
  proof: Proof,
  subject: Required<Launch>,
  now: number,
  built: (r: Release) => boolean,
): Release {
  let releases = proof.entries.filter((e) => e.kind === "release").filter((r) => lists(r.says, subject.launch));
  if (releases.length === 0) {
    j.record("release", [{ code: "not-logged", detail: `no release lists ${subject.launch}` }], "");
    throw new Refusal(j.steps);
  }

  const reasons: Reason[] = [];
  const title = (r: Release) => `release ${quote(r.says.name)} (entry ${r.index})`;
  const narrow = (keep: (r: Release) => boolean, code: ReasonCode, why: (r: Release) => string) => {
    if (releases.some(keep)) releases = releases.filter(keep);
    else reasons.push({ code, detail: `${title(releases[0]!)} ${why(releases[0]!)}` });
  };
  narrow(
    (r) => covers(r.says, subject) && (!subject.launch.startsWith("snp:") || r.says.vmpl === subject.vmpl),
    "wrong-config",
    () => "does not allow this host config and VMPL",
  );
  narrow(
    (r) => r.inForce,
    "revoked",
    () => "is no longer in force",
  );
  releases.sort((a, b) => b.says.notAfter - a.says.notAfter);
  narrow(
    (r) => now < r.says.notAfter,
    "expired",
    (r) => `expired at ${when(r.says.notAfter)}`,
  );

  const release = (reasons.length === 0 && releases.find(built)) || releases[0]!;
  j.record(
    "release",
    reasons,
    `${title(release)} lists the digest, is in force, and lasts until ${when(release.says.notAfter)}`,
  );
  return release;
}

/**
 * Judges a launch digest by a proof. It resolves only if the image is approved, and otherwise rejects with a
 * {@link Refusal}. The caller must have verified the hardware report from which `subject` was taken.
 */
export async function verifyLaunch(
  policy: string | object,
  proof: string | Uint8Array,
  subject: Launch,
  now: Date = new Date(),
): Promise<LaunchVerdict> {
  const j = new Judgement();
  const time = now.getTime();
  const trust = await parsePolicy(policy);
  const [opened, image] = await openProof(j, trust, proof, time, () => readLaunch(subject));

  const release = checkRelease(
    j,
    opened,
    image,
    time,
    (r) => reproduction(trust, opened, image, r).reasons.length === 0,
  );
  const { name, source, notAfter } = release.says;
  const { builders, needed, reasons } = reproduction(trust, opened, image, release);
  j.record(
    "builders",
    reasons,
    `built from the same commit by ${builders.map(quote).join(", ") || "nobody"}; ${needed} needed`,
  );
  await checkAge(j, trust, opened, {
    subjects: [image.launch],
    minimum: trust.minReleaseAge,
    now: time,
    names: (s) => s.kind === "release" && covers(s.says, image),
  });

  return {
    steps: j.conclude(),
    scope: "launch",
    ...image,
    validUntil: new Date(Math.min(opened.freshUntil, notAfter)),
    release: {
      index: release.index,
      name,
      source: { uri: source.uri, commit: source.commit },
      notAfter: new Date(notAfter),
    },
    builders,
  };
}
