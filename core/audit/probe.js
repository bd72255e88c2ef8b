// credturn's probe. It prints names and salted digests, never a value, and uses no network.
(() => {
  const fs = require("fs");
  const { createHash } = require("crypto");
  const NONCE = "{nonce}";
  const SALT = "{salt}";
  const HARMLESS = new Set("{harmless}".split(" "));
  const FILES = "{files}".split("\n");
  const AUDITOR = "{auditor}";
  const BUDGET = 8500;
  const SUSPECT = /:\/\/[^/:]*:[^@]+@|T3BlbkFJ|PRIVATE KEY|^(AKIA|sk-|sk_|ghp_|xox)|[Pp]assword=/;

  // Strings here hold one byte in each character.
  const read = (path) => {
    try {
      return fs.readFileSync(Buffer.from(path, "latin1"), "latin1");
    } catch (error) {
      return "";
    }
  };
  const bytes = (text) => Buffer.from(text).toString("latin1");

  const environments = [["self", Object.entries(process.env).map((pair) => bytes(pair.join("=")))]];
  for (let pid = process.ppid, source = "parent"; pid > 1 && environments.length < 100; ) {
    if (String(pid) === AUDITOR) source = "outer";
    environments.push([source, read(`/proc/${pid}/environ`).split("\0")]);
    pid = Number((/\nPPid:\s*(\d+)/.exec(read(`/proc/${pid}/status`)) || [0, 0])[1]);
  }
  environments.push(["init", read("/proc/1/environ").split("\0")]);

  const words = FILES.flatMap((path, index) => (read(path) ? [`+${index}`] : []));
  const seen = new Set();
  const plain = [];
  let size = 0;
  for (const [source, entries] of environments) {
    words.push(`@${source}`);
    for (const entry of entries) {
      const equals = entry.indexOf("=");
      const value = entry.slice(equals + 1);
      if (equals < 1 || !value || seen.has(entry)) continue;
      seen.add(entry);
      const name = entry.slice(0, equals).replace(/\W/g, "_").slice(0, 80);
      const hash = createHash("sha256").update(SALT + value.replace(/\n/g, "\x01"), "latin1");
      const digest = hash.digest("hex").slice(0, 12);
      const word = `${name}:${digest}${SUSPECT.test(value) ? "!" : ""}`;
      if (HARMLESS.has(digest)) {
        plain.push(name);
      } else if (size + word.length < BUDGET) {
        words.push(word);
        size += word.length + 1;
      } else if (!words.includes("~")) {
        words.push("~");
      }
    }
  }
  words.push(...plain.filter((name) => (size += name.length + 1) < BUDGET));
  console.log(["credturn-begin-" + NONCE, ...words, "credturn-end-" + NONCE, words.length, "."].join(" "));
})();
