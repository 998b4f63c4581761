// Answers the JSON array of requests on standard input, and writes the answers and their processor time to a file.
const fs = require("node:fs");

/**
 * @param {string} library the directory of the npm package
 * @param {string} config the path of Valhalla's configuration
 * @param {string} method of its Actor
 * @param {string} output the path to write
 * @returns {Promise<void>}
 */
async function ask(library, config, method, output) {
  const { actor } = await require(library).Actor.fromConfigFile(config); // the native one, which takes and gives text
  /** @type {string[]} */
  const requests = JSON.parse(fs.readFileSync(0, "utf8")).map((/** @type {object} */ request) => JSON.stringify(request));
  /** @type {(request: string) => Promise<string>} */
  const call = (request) => actor[method](request, false).catch(() => "null");
  for (const request of requests.slice(0, 20)) await call(request); // loads the tiles
  const answers = [];
  const before = process.cpuUsage();
  for (const request of requests) answers.push(await call(request));
  const { user, system } = process.cpuUsage(before);
  fs.writeFileSync(output, `{"micros":${user + system},"answers":[${answers.join()}]}`);
}

ask(process.argv[1], process.argv[2], process.argv[3], process.argv[4]);
