// Builds the pages that the Rust crates embed. With --check, fails if a committed page is not what the source gives.
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { buildSync } from "esbuild";

const here = import.meta.dirname;

function bundle(entry) {
  const options = { bundle: true, minify: true, write: false, target: "es2022", lineLimit: 500 };
  return buildSync({ ...options, absWorkingDir: here, entryPoints: [entry] }).outputFiles[0].text;
}

const icon =
  "<svg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 16 16'><path fill='%2356b4e9' d='M0 1h16v4H0z'/>" +
  "<path fill='%23009e73' d='M0 6h11v4H0z'/><path fill='%23e69f00' d='M3 11h6v4H3z'/></svg>";
const policy = "default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'; img-src data:";
const licence = readFileSync(join(here, "node_modules/preact/LICENSE"), "utf8");

function page({ folder, head, noScript, data }) {
  return `<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
${head}<title>jlume</title>
<link rel="icon" href="data:image/svg+xml,${icon}">
<style>${bundle(`${folder}/style.css`)}</style>
</head>
<body>
<noscript>${noScript}</noscript>
<div id="app"></div>
${data}<!-- The script includes Preact.\n${licence}-->
<script>${bundle(`${folder}/main.tsx`)}</script>
</body>
</html>
`;
}

const pages = {
  "formats/src/html/page.html": page({
    folder: "src",
    head: `<meta http-equiv="Content-Security-Policy" content="${policy}">\n`,
    noScript: "This profile needs JavaScript. jlume convert also writes SVG and text.",
    data: '<script id="profile" type="text/plain">@PROFILE@</script>\n',
  }),
  // The server sends its policy as a header.
  "server/src/http/page.html": page({ folder: "src/server", head: "", noScript: "This needs JavaScript.", data: "" }),
};

for (const [path, text] of Object.entries(pages)) {
  const target = join(here, "../crates", path);
  if (!process.argv.includes("--check")) {
    writeFileSync(target, text);
  } else if (readFileSync(target, "utf8") !== text) {
    console.error(`${target} is out of date; run npm run build and commit it`);
    process.exitCode = 1;
  }
}
