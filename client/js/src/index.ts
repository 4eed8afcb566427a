// Checks proofs from a Muster log. It verifies no hardware report: see README.md.

export { type EntryReport, inspectEntry, inspectReceipt, type ReceiptReport } from "./entry.js";
export { type Launch, type LaunchVerdict, verifyLaunch } from "./launch.js";
export { type Machine, type MachineVerdict, verifyMachine } from "./machine.js";
export type { MerklePath, PathNode } from "./merkle.js";
export { PolicyError } from "./policy.js";
export { type Reason, type ReasonCode, Refusal, type Step, type StepName } from "./refusal.js";
export { hardwareId } from "./subject.js";
