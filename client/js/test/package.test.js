import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { copyFileSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { before, test } from "node:test";
import { gzipSync } from "node:zlib";
import { repository, scratch, startDev } from "./muster.js";
import { vectors } from "./support.js";

const sdk = join(repository, "client/js");
const app = scratch();
const run = (command, ...args) => execFileSync(command, args, { cwd: app, encoding: "utf8", stdio: "pipe" });

before(() => {
  const packed = scratch();
  run("npm", "pack", sdk, "--pack-destination", packed);
  run("npm", "install", "--offline", "--no-audit", "--prefix", app, join(packed, readdirSync(packed)[0]));
});

test("the package brings nothing else, and is under 15 kB gzipped", (t) => {
  assert.deepEqual(
    readdirSync(join(app, "node_modules")).filter((name) => !name.startsWith(".")),
    ["@muster-log"],
  );
  const size = gzipSync(readFileSync(join(app, "node_modules/@muster-log/client/dist/index.js"))).length;
  t.diagnostic(`${size} bytes gzipped`);
  assert.ok(size < 15_000);
});

test("the README's example, installed in an empty folder, follows a live log", async (t) => {
  const dev = await startDev();
  t.after(dev.stop);
  const launch = `snp:${"5a".repeat(48)}`;
  dev.approve("chat 1.0", "https://git.example/chat@c0ffee12", launch);
  copyFileSync(join(dev.dir, "policy.json"), join(app, "policy.json"));
  writeFileSync(join(app, "check.mjs"), /```js\n(.*?)```/s.exec(readFileSync(join(sdk, "README.md"), "utf8"))[1]);

  const check = () => {
    dev.run("proof", "--launch", launch, "-o", join(app, "proof.json"));
    return run(process.execPath, "check.mjs", launch);
  };
  assert.match(check(), /^chat 1\.0 is approved until \d{4}-/);
  dev.sign("publisher", "revoke", launch, "--reason", "a test");
  assert.throws(check, { status: 1, stderr: /^revoked: / });
});

test("the types compile, and keep one kind of verdict from another", () => {
  const source = `import { type MachineVerdict, verifyLaunch } from "@muster-log/client";
    const verdict = await verifyLaunch("", "", { launch: "" });
    verdict.validUntil.getTime();
    // @ts-expect-error
    verdict satisfies MachineVerdict;`;
  writeFileSync(join(app, "typed.mts"), source);
  assert.equal(
    run(join(sdk, "node_modules/.bin/tsc"), "--noEmit", "--strict", "--module", "nodenext", "typed.mts"),
    "",
  );
});

test("an ML-DSA witness without the optional package names that package", () => {
  const { policy } = vectors("proofs").find((c) => c.name === "an ML-DSA witness");
  writeFileSync(
    join(app, "ml-dsa.mjs"),
    `import { verifyLaunch } from "@muster-log/client"; await verifyLaunch(${JSON.stringify(policy)}, "", {});`,
  );
  assert.throws(() => run(process.execPath, "ml-dsa.mjs"), {
    stderr: /PolicyError: .* needs the package @noble\/post-quantum/,
  });
});
