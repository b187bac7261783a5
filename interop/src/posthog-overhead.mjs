// Times an echo call in process on the TypeScript SDK, with and without @posthog/mcp at its
// defaults. Prints each side's median microseconds a call as one line of JSON.
import { equal } from 'node:assert/strict';
import { setImmediate as settle } from 'node:timers/promises';
import { Client } from '@modelcontextprotocol/sdk/client/index.js';
import { InMemoryTransport } from '@modelcontextprotocol/sdk/inMemory.js';
import { McpServer } from '@modelcontextprotocol/sdk/server/mcp.js';
import { instrument } from '@posthog/mcp';
import { PostHog } from 'posthog-node';
import { z } from 'zod';

const WARM_UP_ROUNDS = 5;
const ROUNDS = 15;
const CALLS = 500;

/** A client that only counts, so that, as with a no-op sink, delivery is not measured. */
class Counter extends PostHog {
  calls = 0;

  constructor() {
    super('phc_example', {
      host: 'http://127.0.0.1',
      fetch: () => Promise.reject(new Error('nothing should be sent')),
    });
  }

  /** @param {import('posthog-node').EventMessage} message */
  capture(message) {
    if (message.event === '$mcp_tool_call') this.calls++;
  }
}

/**
 * @param {PostHog} [posthog]
 * @returns {Promise<Client>}
 */
async function connect(posthog) {
  const server = new McpServer({ name: 'echo', version: '1.0.0' });
  server.registerTool('echo', { inputSchema: { text: z.string() } }, ({ text }) => ({
    content: [{ type: 'text', text }],
  }));
  if (posthog) instrument(server, posthog);

  const client = new Client({ name: 'bench', version: '1.0.0' });
  const [near, far] = InMemoryTransport.createLinkedPair();
  await server.connect(far);
  await client.connect(near);
  await client.listTools();
  return client;
}

/**
 * @param {Client} client
 * @returns {Promise<number>} microseconds a call
 */
async function round(client) {
  const start = performance.now();
  for (let call = 0; call < CALLS; call++) {
    await client.callTool({ name: 'echo', arguments: { text: 'hello' } });
  }
  await settle(); // Work that was put off belongs to this round.
  return ((performance.now() - start) * 1000) / CALLS;
}

/**
 * @param {number[]} rounds
 * @returns {number}
 */
const median = (rounds) => rounds.slice(WARM_UP_ROUNDS).sort((a, b) => a - b)[ROUNDS >> 1];

const posthog = new Counter();
/** @type {{ client: Client, rounds: number[] }[]} */
const sides = [
  { client: await connect(), rounds: [] },
  { client: await connect(posthog), rounds: [] },
];
for (let turn = 0; turn < WARM_UP_ROUNDS + ROUNDS; turn++) {
  for (const side of turn % 2 ? sides.toReversed() : sides) side.rounds.push(await round(side.client));
}
equal(posthog.calls, (WARM_UP_ROUNDS + ROUNDS) * CALLS, 'each call should give one event');

const [bare_us, instrumented_us] = sides.map((side) => median(side.rounds));
console.log(JSON.stringify({ bare_us, instrumented_us }));
