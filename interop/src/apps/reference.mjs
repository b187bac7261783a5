// Runs each of HOSTS, { registry, sets, calls }, on the reference's store and call handler.
// Prints each one's answers as JSON, or null for a registry that is refused.
import { createMcpAppCallHandler, inMemoryMcpSessionStore } from '@tanstack/ai-mcp/apps';

async function run({ registry, sets, calls }) {
  const store = inMemoryMcpSessionStore();
  // The handler takes nothing from a client but its descriptor.
  const clients = registry.map((descriptor) => ({ getInfo: () => descriptor }));
  let handle;
  try {
    handle = createMcpAppCallHandler({ clients, store, allowTool: ({ messageId }) => messageId !== 'denied' });
  } catch {
    return null;
  }
  for (const [thread, servers] of sets) await store.set(thread, servers);
  const answers = [];
  for (const call of calls) answers.push(await handle(call));
  return answers;
}

console.log(JSON.stringify(await Promise.all(JSON.parse(process.argv[2]).map(run))));
