// The TypeScript client cancels a call that is under way, and then makes another: cancel.mjs URL.
import { rejects } from 'node:assert/strict';
import { Client } from '@modelcontextprotocol/sdk/client/index.js';
import { StreamableHTTPClientTransport } from '@modelcontextprotocol/sdk/client/streamableHttp.js';

const { promise: cancelled, resolve } = Promise.withResolvers();
const transport = new StreamableHTTPClientTransport(new URL(process.argv[2]), {
  async fetch(url, init) {
    const response = await fetch(url, init);
    if (init?.body?.includes('notifications/cancelled')) resolve();
    return response;
  },
});
const client = new Client({ name: 'canceller', version: '1.0.0' });
await client.connect(transport);

const abort = new AbortController();
const options = { signal: abort.signal, onprogress: () => abort.abort() };
await rejects(client.callTool({ name: 'slow', arguments: { ms: 60_000 } }, undefined, options));
await cancelled;
await client.callTool({ name: 'echo', arguments: { text: 'after' } });
await client.close();
