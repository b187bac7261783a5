// Makes each of CALLS through the real widget bridge. Prints what the widget got, as JSON.
import { createMcpAppBridge } from '@tanstack/ai-client';

const [callEndpoint, threadId, calls] = process.argv.slice(2);
const bridge = createMcpAppBridge({ threadId, callEndpoint, chat: { sendMessage: async () => {} } });

const outcomes = [];
for (const call of JSON.parse(calls)) {
  outcomes.push(await bridge.callTool(call).then((result) => ({ result }), ({ message }) => ({ thrown: message })));
}
console.log(JSON.stringify(outcomes));
