// Every kind of page, on the demonstration's well-filled log and at the width of a small phone.

import assert from "node:assert/strict";
import { after, afterEach, before, test } from "node:test";
import { serve } from "../../../client/js/test/muster.js";
import { launch, open, settled } from "./browser.js";

/** The most that a page asks of the API: the overview, if every release on it was revoked. */
const MAX_REQUESTS = 17;

let demo, browser, tab;
before(async () => {
  [demo, browser] = await Promise.all([serve("demo", "--keep"), launch()]);
  tab = await open(browser, demo.url, { viewport: { width: 340, height: 700 } });
});
after(() => Promise.all([browser?.close(), demo?.stop()]));
afterEach(() => assert.deepEqual(tab.faults, []));

const newest = async (query) =>
  (await (await fetch(`${demo.url}/v1/entries?order=desc&limit=1&${query}`)).json()).entries[0];
const predicate = (entry) => JSON.parse(atob(JSON.parse(entry.leaf).payload)).predicate;

/** Visits a page, and checks what holds for all of them. */
async function tour(path) {
  const requests = await tab.visit(path);
  assert.ok(requests.length <= MAX_REQUESTS, `${path} made ${requests.length} requests`);
  for (const url of requests.filter((u) => u.pathname === "/v1/entries"))
    assert.ok(Number(url.searchParams.get("limit") ?? NaN) <= 50, url.href);
  assert.deepEqual(await tab.page.getByRole("alert").allInnerTexts(), [], path);
  assert.doesNotMatch(await tab.page.locator("main").innerText(), /undefined|NaN|\[object/, path);
  assert.ok(
    await tab.page.evaluate(() => document.documentElement.scrollWidth <= innerWidth),
    `${path} is wider than the screen`,
  );
}

test("the overview shows witnesses, releases and the fleet", async () => {
  await tour("/");
  assert.match(await tab.page.locator(".strip").innerText(), /simulated/);
  assert.equal(await tab.page.getByRole("img", { name: "Fresh" }).count(), 3);
  assert.deepEqual(
    new Set(await tab.page.locator(".timeline .badge").allInnerTexts()),
    new Set(["In force", "Expired", "Revoked"]),
  );
  const { points } = await (await fetch(`${demo.url}/v1/fleet`)).json();
  await tour("/fleet");
  assert.deepEqual(
    await tab.page.locator(".chart strong").allInnerTexts(),
    [points.at(-1).machines, points.at(-1).gpus].map(String),
  );
  await tour("/verify");
});

for (const [query, verdict] of Object.entries({
  "kind=charter": "Verified",
  "kind=floor": "Verified",
  "kind=build": "Verified",
  "kind=rim": "Verified",
  "kind=machine": "Verified",
  "kind=machine&inForce=false": "Ended",
  "kind=release&inForce=true": "Verified",
  "name=inference-v1.0": "Expired",
  "kind=revocation": "In the log",
  "kind=seal": "In the log",
})) {
  test(`the page of ${query} says: ${verdict}`, async () => {
    await tour(`/entry/${(await newest(query)).index}`);
    assert.equal(await tab.verdict(), verdict);
    assert.equal(await tab.page.locator(".node.root").first().isVisible(), true);
  });
}

test("a builder's other result shows as a dispute", async () => {
  await tour(`/entry/${(await newest("name=inference-v1.12")).index}`);
  assert.equal(await tab.verdict(), "Not reproduced");
  assert.deepEqual(await tab.page.locator(".builder .badge").allInnerTexts(), ["Agrees", "Disputes"]);
});

test("one box finds a chip, a RIM version, a commit, a name and an index", async () => {
  const [machine, rim, release] = await Promise.all(
    ["machine", "rim", "release"].map((kind) => newest(`kind=${kind}`)),
  );
  const { source, name } = predicate(release);
  for (const [q, entry] of [
    [predicate(machine).gpus[3], machine],
    [predicate(rim).version, rim],
    [source.commit.slice(0, 7), release],
    [name, release],
    [rim.index, rim],
  ]) {
    await tour(`/entries?q=${encodeURIComponent(q)}`);
    assert.equal(await tab.page.locator(`.entries a[href$="/entry/${entry.index}"]`).count(), 1, q);
  }
});

test("the pages of a list follow one another, and keep its filter", async () => {
  const indexes = async () => (await tab.page.locator(".entries .index").allInnerTexts()).map(Number);
  await tour("/entries?kind=build");
  const first = await indexes();
  await tab.page.getByRole("link", { name: "Older" }).click();
  await tab.page.waitForURL(/cursor=/);
  await settled(tab.page);
  const { entries } = await (await fetch(`${demo.url}/v1/entries?order=desc&kind=build&limit=50`)).json();
  assert.equal(first.length, 25);
  assert.deepEqual(
    [...first, ...(await indexes())],
    entries.map((e) => Number(e.index)),
  );
});

test("an attachment is saved, never shown", async () => {
  const { attachment } = predicate(await newest("kind=rim"));
  const download = tab.page.waitForEvent("download");
  await assert.rejects(tab.page.goto(`${demo.url}/blob/${attachment}`), /Download is starting/);
  assert.equal((await download).suggestedFilename(), attachment);
});

test("a page of another origin can read the API", async () => {
  const other = await open(browser, demo.url.replace("127.0.0.1", "localhost"));
  await other.page.unrouteAll();
  await other.page.goto(`${demo.url.replace("127.0.0.1", "localhost")}/healthz`);
  assert.match(
    await other.page.evaluate(async (url) => (await (await fetch(`${url}/v1/status`)).json()).origin, demo.url),
    /muster/,
  );
});
