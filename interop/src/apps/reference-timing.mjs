// Times the reference's call handler on an echo call to the server at TRANSPORT, with ARGS.
// Each line of stdin asks for that many calls, and is answered with the seconds that they took.
import { ok } from 'node:assert/strict';
import { createInterface } from 'node:readline';
import { createMcpAppCallHandler, inMemoryMcpSessionStore } from '@tanstack/ai-mcp/apps';
import { stdioTransport } from '@tanstack/ai-mcp/stdio';

const [transport, args] = process.argv.slice(2).map((text) => JSON.parse(text));
const store = inMemoryMcpSessionStore();
const server = {
  // The reference cannot connect from a stdio descriptor, so each call is handed a fresh transport.
  get transport() {
    return transport.type === 'stdio' ? stdioTransport(transport) : transport;
  },
};
await store.set('thread', { server });
const handle = createMcpAppCallHandler({ clients: [], store });

/**
 * @param {number} calls
 * @returns {Promise<number>} seconds
 */
async function round(calls) {
  const start = performance.now();
  for (let call = 0; call < calls; call++) {
    const answer = await handle({ threadId: 'thread', toolName: 'echo', args });
    ok(answer.ok, answer.ok ? '' : answer.error);
  }
  return (performance.now() - start) / 1000;
}

for await (const line of createInterface({ input: process.stdin })) console.log(await round(Number(line)));
