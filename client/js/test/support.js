import { readFileSync } from "node:fs";
import { buildSync } from "esbuild";
import { Refusal, verifyLaunch, verifyMachine } from "../dist/index.js";
import { repository } from "./muster.js";

export const vectors = (name) => JSON.parse(readFileSync(`${repository}/testdata/vectors/${name}.json`, "utf8"));

/** The first vector: a launch digest that passes. */
export const approved = vectors("proofs")[0];

/** Imports a source file that the package does not export. */
export function internal(name) {
  const options = {
    entryPoints: [`${repository}/client/js/src/${name}.ts`],
    bundle: true,
    format: "esm",
    write: false,
  };
  return import(`data:text/javascript,${encodeURIComponent(buildSync(options).outputFiles[0].text)}`);
}

/** Judges a case of proofs.json, and gives the answer in the form that `expected` does. */
export async function answer({ policy, proof, subject, time }) {
  try {
    const verdict = await ("launch" in subject ? verifyLaunch : verifyMachine)(policy, proof, subject, new Date(time));
    return { reasons: [], validUntil: verdict.validUntil.getTime() };
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    return { reasons: [...new Set(error.reasons.map((r) => r.code))].sort() };
  }
}

export const expected = ({ reasons, validUntil }) =>
  validUntil ? { reasons, validUntil: Date.parse(validUntil) } : { reasons };
