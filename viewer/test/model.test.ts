// The page's sums beside plain counting and beside Rust's, on pages that jlume wrote.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { load } from "../src/data/load";
import { shorterForms } from "../src/draw/labels";
import { channels, SWATCHES } from "../src/draw/palette";
import { around, type Branch, bottomUp, topDown } from "../src/model/branch";
import { methods } from "../src/model/methods";
import { matchedWeight, search } from "../src/model/search";
import { buildTree, type Fold } from "../src/model/tree";
import { Scales } from "../src/model/weights";
import { fromAddress, INITIAL, toAddress } from "../src/state";
import { folder, jlume, pageOf, seeded } from "./tools";

type Stack = [string[], number];

async function weighed(stacks: Stack[], folds: Fold[] = []) {
  const lines = stacks.map(([frames, weight]) => `${frames.join(";")} ${weight}`);
  const page = readFileSync(join(folder, pageOf("model", lines)), "utf8");
  const profile = await load(page.match(/id="profile"[^>]*>([^<]*)/)?.[1] ?? "");
  const tree = buildTree(profile, profile.stacks, folds);
  return { tree, weights: new Scales(tree).weigh(profile.tables[0].leaves, profile.tables[0].weight) };
}

/** The weight below each path. */
function counted(stacks: Stack[]): Record<string, number> {
  const totals: Record<string, number> = {};
  for (const [frames, weight] of stacks) {
    for (let depth = 1; depth <= frames.length; depth++) {
      const path = frames.slice(0, depth).join(";");
      totals[path] = (totals[path] ?? 0) + weight;
    }
  }
  return totals;
}

function expanded(root: Branch): Record<string, number> {
  const { names } = root.source.tree.profile;
  const below = (branch: Branch): Branch[] => branch.children.flatMap((child) => [child, ...below(child)]);
  const path = (branch: Branch) => branch.path().map((name) => names[name]);
  return Object.fromEntries(below(root).map((branch) => [path(branch).join(";"), branch.total]));
}

describe.each([1, 2, 3, 4])("random profile %i", (seed) => {
  const random = seeded(seed);
  const frame = () => `a.C.m${random(seed ** 3 + 2)}`;
  const weight = () => 1 + random(2 ** (1 + random(30))) * (seed === 4 ? 8191 : 1);
  const stacks = Array.from({ length: 400 }, (): Stack => [Array.from({ length: 1 + random(9) }, frame), weight()]);

  test("every graph has the sums that counting gives", async () => {
    const source = await weighed(stacks);
    expect(expanded(topDown(source))).toEqual(counted(stacks));
    expect(expanded(bottomUp(source))).toEqual(counted(stacks.map(([frames, sum]) => [frames.toReversed(), sum])));

    const through = stacks.filter(([frames]) => frames.includes("a.C.m1"));
    const split = (part: (frames: string[], at: number) => string[]) =>
      counted(through.map(([frames, sum]) => [part(frames, frames.indexOf("a.C.m1")), sum]));
    const { callers, callees } = around(source, source.tree.profile.names.indexOf("a.C.m1"));
    expect(expanded(callees)).toEqual(split((frames, at) => frames.slice(at + 1)));
    expect(expanded(callers)).toEqual(split((frames, at) => frames.slice(0, at).reverse()));
    const matches = search(source.tree, "M1$");
    expect(matches && matchedWeight(matches, source.weights)).toBe(callees.total);
  });

  test("the table agrees with jlume report", async () => {
    const source = await weighed(stacks);
    const { names } = source.tree.profile;
    const ours = methods(source).map(({ name, self, total }) => ({ name: names[name], self, total }));
    const theirs = JSON.parse(jlume("report", "model.txt", "--json", "-n", "999")).hot_methods;
    expect(theirs.length).toBe(ours.filter(({ self }) => self > 0).length);
    for (const { name, self, total } of theirs) expect(ours).toContainEqual({ name, self, total });
  });

  test("folding recursion keeps every method's self and total", async () => {
    const [plain, folded] = [await weighed(stacks), await weighed(stacks, ["recursion"])];
    expect(methods(folded)).toEqual(methods(plain));
    expect(Object.keys(expanded(topDown(folded))).filter((path) => /(?:^|;)(.+);\1(;|$)/.test(path))).toEqual([]);
  });
});

test("folding libraries leaves the first frame of each run", async () => {
  const stack = "java.lang.Thread.run;org.apache.A.a;shop.Cart.sum;java.util.B.b;org.slf4j.C.c;write;sys_write";
  const paths = Object.keys(expanded(topDown(await weighed([[stack.split(";"), 1]], ["libraries"]))));
  expect(paths.at(-1)).toBe("java.lang.Thread.run;shop.Cart.sum;java.util.B.b;write;sys_write");
});

test("a label keeps the method's name longest", () => {
  expect(shorterForms("java.util.Map$Entry.<init>").slice(1)).toEqual(["Map$Entry.<init>", "<init>"]);
  expect(shorterForms("g1::Set<a::B<int>>::add(a::B*) const").slice(2)).toEqual(["Set::add", "add"]);
  expect(shorterForms("libc.so.6")).toEqual(["libc.so.6"]);
});

test("the address holds any state, and nonsense in it is harmless", () => {
  const state = { ...INITIAL, search: "a&b=#%+ é", threads: ["x,y", "z_1"], range: [-0.5, 2], heat: true, slower: 2.5 };
  expect(fromAddress(toAddress(state))).toEqual(state);
  expect(fromAddress("#zoom=x&slower=y&fold=z&other=%")).toEqual(INITIAL);
});

test("the colours of the kinds stay apart for colour-blind people", () => {
  // Machado, Oliveira and Fernandes (2009), on linear RGB: protanopia and deuteranopia.
  const eyes = [
    [0.152, 1.053, -0.205, 0.115, 0.786, 0.099, -0.004, -0.048, 1.052],
    [0.367, 0.861, -0.228, 0.28, 0.673, 0.047, -0.012, 0.043, 0.969],
  ];
  const swatches = Object.values(SWATCHES).filter((swatch) => swatch !== SWATCHES.other);
  for (const eye of eyes) {
    const seen = swatches.map(({ colour }) => {
      const linear = channels(colour).map((value) => (value / 255) ** 2.2);
      const mixed = [0, 3, 6].map((row) => linear.reduce((sum, value, at) => sum + value * eye[row + at], 0));
      return mixed.map((value) => 255 * Math.max(0, value) ** (1 / 2.2));
    });
    seen.forEach((one, i) => {
      seen.slice(0, i).forEach((other, j) => {
        const distance = Math.hypot(...one.map((value, at) => value - other[at]));
        expect(distance, `${swatches[i].label} and ${swatches[j].label}`).toBeGreaterThan(45);
      });
    });
  }
});
