// A rover mission through `aegis mcp`, by a client that knows nothing of Aegis.
// Usage: node mission.js AEGIS mcp FLAG...
import assert from "node:assert/strict";
import { setTimeout as think } from "node:timers/promises";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";

// Longer than each of the gate's timeouts as this test sets them, and than the server's own.
const PAUSE_MS = 11_000;

const [command = "", ...args] = process.argv.slice(2);
const client = new Client({ name: "mission", version: "1" });
/** @type {Error[]} Anything on stdout that is not MCP ends up here. */
const errors = [];
// oxlint-disable-next-line prefer-add-event-listener -- the client is no EventTarget
client.onerror = (/** @type {Error} */ error) => errors.push(error);
await client.connect(new StdioClientTransport({ command, args }));

/**
 * @param {string} name
 * @param {Record<string, unknown>} input
 * @param {Parameters<Client["callTool"]>[2]} [options]
 */
async function call(name, input, options) {
  const result = await client.callTool({ name, arguments: input }, undefined, options);
  const report = /** @type {Record<string, any>} */ (result.structuredContent);
  const [content] = /** @type {{text: string}[]} */ (result.content);
  assert.deepEqual(JSON.parse(content?.text ?? ""), report);
  console.log(name, content?.text);
  return report;
}

async function position() {
  const { readings } = await call("status", {});
  return [readings.x.value, readings.y.value];
}

const { tools } = await client.listTools();
assert.deepEqual(tools.map((tool) => tool.name).toSorted(), [
  "check", "drive", "emergency_stop", "follow_path", "move_to", "stand_still", "status", "velocity",
]);
const moveTo = tools.find((tool) => tool.name === "move_to");
assert.deepEqual(moveTo?.inputSchema.required, ["x", "y", "speed"]);
assert.match(moveTo.description ?? "", /straight line/);

assert.equal((await call("move_to", { x: 1, y: 0, speed: 1 })).outcome, "done");
assert.deepEqual(await position(), [1, 0]);

await think(PAUSE_MS);
const intoTheStairwell = await call("move_to", { x: 5.5, y: -4.5, speed: 1 });
assert.equal(intoTheStairwell.outcome, "not_allowed");
assert.match(intoTheStairwell.reason, /stairwell/);
assert.equal((await call("drive", { speed: "NaN", seconds: 1 })).outcome, "not_allowed");
assert.equal((await call("check", { action: "drive", args: { speed: 100, seconds: 1 } })).outcome, "not_allowed");

// The move takes 12 s. Only word of its progress keeps the client from giving up.
const impatient = { timeout: 8000, resetTimeoutOnProgress: true, onprogress() {} };
assert.equal((await call("follow_path", { points: [[1, 1], [-1, 1]], speed: 0.25 }, impatient)).outcome, "done");
assert.deepEqual(await position(), [-1, 1]);

await think(PAUSE_MS);
/** @type {Promise<Record<string, any>> | undefined} */
let stop;
const cutShort = await call("move_to", { x: 3, y: 1, speed: 0.1 }, {
  onprogress() {
    stop ??= call("emergency_stop", { reason: "a cat" });
  },
});
assert.deepEqual([cutShort.outcome, cutShort.cause, (await stop)?.outcome], ["halted", "stop", "halted"]);
assert.equal((await call("stand_still", {})).outcome, "halted");

await client.close();
assert.deepEqual(errors, []);
