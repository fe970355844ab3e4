// One method: its callers above it, its callees below, and its lines.
import { useMemo, useState } from "preact/hooks";
import { KIND_NAMES } from "../draw/palette";
import { percent } from "../format";
import { around, type Branch } from "../model/branch";
import { methods, type Part, partsOf } from "../model/methods";
import { Flame } from "./Flame";
import { type Column, Grid } from "./Grid";
import { FrameName } from "./parts";
import type { Scene } from "./scene";
import { weightColumns } from "./weight-columns";

function Half({ scene, root, title, upwards }: { scene: Scene; root: Branch; title: string; upwards?: boolean }) {
  const [path, setPath] = useState<number[]>([]);
  const zoom = (branch: Branch) => setPath(branch.path());
  return (
    <section class="half">
      <h3>{title}</h3>
      <Flame scene={scene} label={title} focus={root.follow(path)} zoom={zoom} upwards={upwards} />
    </section>
  );
}

export function MethodView({ scene }: { scene: Scene }) {
  const { profile, source, state, unit } = scene;
  const name = useMemo(
    () =>
      state.method ? profile.names.indexOf(state.method, 1) : methods(source).sort((a, b) => b.self - a.self)[0].name,
    [profile, source, state.method],
  );
  const { callers, callees } = useMemo(() => around(source, name), [source, name]);
  const { lines, kinds } = useMemo(() => partsOf(source, name), [source, name]);
  if (callees.total === 0) return <p class="empty">No selected sample has {state.method} as a frame.</p>;

  const total = lines.reduce((sum, line) => sum + line.total, 0);
  const columns: Column<Part>[] = [
    { title: "Line", class: "wide", cell: ({ key }) => key || "unknown" },
    ...weightColumns("Total", (line: Part) => line.total, { unit, total }),
    weightColumns("Self", (line: Part) => line.self, { unit, total })[0],
  ];
  const known = kinds.filter(({ key }) => KIND_NAMES[key]);
  const mix = known.map((kind) => `${percent(kind.total, total)} ${KIND_NAMES[kind.key]}`).join(", ");
  return (
    <div class="method" key={name}>
      <h2>
        <FrameName profile={profile} name={name} kind={callees.kind} />
        <span class="faint">{[...scene.describe(callees), mix].filter(Boolean).join(" · ")}</span>
      </h2>
      <Half scene={scene} root={callers} title="Callers" upwards />
      <Half scene={scene} root={callees} title="Callees" />
      {lines.some(({ key }) => key > 0) && (
        <aside>
          <Grid label="Lines" columns={columns} rows={lines} empty="" />
        </aside>
      )}
    </div>
  );
}
