// The provider's side of a burst: it makes payments at the sandbox, and sends their webhooks to Kasir.
// It is Node's own HTTP client, so that sending costs the same CPU as it does in the baseline.
import { Agent, request } from 'node:http';
import { json, text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';

const { references, senders, gapMs, sandboxUrl, kasirUrl } = await json(process.stdin);
const agent = new Agent({ keepAlive: true });

async function post(url, headers, body) {
  const response = await new Promise((resolve, reject) => {
    request(url, { agent, method: 'POST', headers }, resolve).on('error', reject).end(body);
  });
  if (response.statusCode !== 200) throw new Error(`${url} answered ${response.statusCode}`);
  return response;
}

async function pay(some) {
  const payments = some.map((reference) => ({ reference, deliveries: 0 }));
  const headers = { 'content-type': 'application/json' };
  return JSON.parse(await text(await post(`${sandboxUrl}/control/pay_many`, headers, JSON.stringify({ payments }))));
}

// A payment exists at the provider only just before its webhook, so Kasir cannot read ahead.
async function* receipts() {
  const step = gapMs ? 1 : 2 * senders;
  const payFrom = (start) => (start < references.length ? pay(references.slice(start, start + step)) : []);
  let ahead = null;
  for (let start = 0; start < references.length; start += step) {
    const paid = await (ahead ?? payFrom(start));
    ahead = gapMs ? null : payFrom(start + step);
    yield* paid;
  }
}

const sentAtMs = {};
const waiting = receipts();

async function deliver() {
  for await (const { reference, provider, webhook } of waiting) {
    sentAtMs[reference] = Date.now();
    const response = await post(`${kasirUrl}/webhooks/${provider}`, webhook.headers, webhook.body);
    await new Promise((resolve) => response.on('end', resolve).resume());
    if (gapMs) await sleep(gapMs);
  }
}

await Promise.all(Array.from({ length: senders }, deliver));
process.stdout.write(JSON.stringify(sentAtMs), () => agent.destroy());
