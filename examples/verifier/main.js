// Usage: node main.js identity.json < events
// Prints the signed record behind each receipt, or exits with status 1.
import { readFileSync } from "node:fs";
import { text } from "node:stream/consumers";
import { verifyAll } from "./verify.js";

/**
 * JSON lets through characters that a terminal obeys, and a record holds a sender's text.
 * @param {string} line
 */
const printable = (line) =>
  line.replace(/[^ -~]/g, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`);

const [identityFile] = process.argv.slice(2);
if (!identityFile) {
  console.error("usage: node main.js identity.json < events");
  process.exit(2);
}
try {
  const identity = JSON.parse(readFileSync(identityFile, "utf8"));
  const records = verifyAll(identity, await text(process.stdin));
  for (const record of records) console.log(printable(JSON.stringify(record)));
} catch (problem) {
  console.error(printable(`NOT verified. ${problem}`));
  process.exitCode = 1;
}
