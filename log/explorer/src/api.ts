// The log's read API. Each answer is fetched at most once for a page.

import { type Query, url } from "./dom.js";
import { decode, type Entry, type Key, keyId, type Kind, type RawEntry } from "./statement.js";

const TIMEOUT = 20_000;
const answers = new Map<string, Promise<string>>();

async function request(from: URL): Promise<string> {
  const response = await fetch(from, { cache: "no-cache", signal: AbortSignal.timeout(TIMEOUT) }).catch(() => {
    throw new Error("The log does not answer. Try again in a moment.");
  });
  if (response.ok) return response.text();
  const problem = await response.json().catch(() => ({}));
  throw new Error(`The log answers ${response.status}: ${problem.detail ?? problem.title ?? response.statusText}`);
}

function text(from: URL): Promise<string> {
  if (!answers.has(from.href)) answers.set(from.href, request(from));
  return answers.get(from.href)!;
}

const json = async <T>(path: string, query?: Query): Promise<T> => JSON.parse(await text(url(path, query)));

/** The log's word on itself. */
export interface Status {
  origin: string;
  size: number;
  witnesses: { name: string; cosigned?: string }[];
  charter: Entry<"charter"> | undefined;
  readOnly: boolean;
}

/** Returns the size, the witnesses and the charter. */
export async function status(): Promise<Status> {
  const s = await json<Omit<Partial<Status>, "charter"> & { origin: string; charter?: RawEntry }>("v1/status");
  const charter = s.charter && (decode(s.charter) as Entry<"charter">);
  return {
    origin: s.origin,
    size: Number(s.size ?? 0),
    witnesses: s.witnesses ?? [],
    charter,
    readOnly: s.readOnly ?? false,
  };
}

/** Returns one entry, with its receipt. */
export async function entry(index: number | string): Promise<Entry> {
  return decode(await json(`v1/entries/${Number(index)}`));
}

/** Returns one page, newest first. */
export async function entries<K extends Kind = Kind>(
  query: Query & { limit: number },
): Promise<{ entries: Entry<K>[]; next?: string }> {
  const page = await json<{ entries?: RawEntry[]; next?: string }>("v1/entries", { order: "desc", ...query });
  return { ...page, entries: (page.entries ?? []).map(decode) as Entry<K>[] };
}

/** Returns a proof as the log spelt it, and its address. */
export async function proof(query: Query): Promise<[string, URL]> {
  const from = url("v1/proof", query);
  return [await text(from), from];
}

/** Returns the policy that the log serves, which proves little. */
export const policy = (): Promise<{ service: string; tlog_policy: string; vendor_roots?: Record<string, string[]> }> =>
  json("policy.json");

/** The hardware in force at one time. */
export interface FleetPoint {
  time: number;
  machines: number;
  gpus: number;
}

/** Returns a service's hardware over time, oldest first. */
export async function fleet(service: string | undefined): Promise<FleetPoint[]> {
  const { points = [] } = await json<{ points?: { time: string; machines?: number; gpus?: number }[] }>("v1/fleet", {
    service,
  });
  return points.map((p) => ({ time: Date.parse(p.time), machines: p.machines ?? 0, gpus: p.gpus ?? 0 }));
}

/** Returns the keys that the current charter gives a service, by id. */
export async function keys(service: string): Promise<Map<string, Key>> {
  const all = (await status()).charter?.says.services?.find((s) => s.name === service)?.keys ?? [];
  return new Map(await Promise.all(all.map(async (k) => [await keyId(k.publicKey), k] as const)));
}
