// The flame graph or the inverted graph, with a line on the zoomed frame and the legend.
import type { ComponentChildren } from "preact";
import { useMemo } from "preact/hooks";
import { Kind } from "../data/profile";
import { paint, SWATCHES, strengthOf, swatchOf } from "../draw/palette";
import { type Branch, bottomUp, topDown } from "../model/branch";
import { Flame } from "./Flame";
import { Dot, Name } from "./parts";
import type { Scene } from "./scene";

export function KindLegend({ scene: { profile, look } }: { scene: Scene }) {
  const { frames, owner, header } = profile;
  const present = useMemo(() => {
    const swatches = new Set();
    frames.kind.forEach((kind, frame) => {
      if (kind !== Kind.Label && kind !== Kind.Marker) swatches.add(swatchOf(kind, owner[frames.name[frame]]));
    });
    return Object.values(SWATCHES).filter((swatch) => swatches.has(swatch));
  }, [frames, owner]);
  const pale = paint(SWATCHES.compiled.colour, strengthOf(1, true, look.theme), look.theme).fill;
  return (
    <>
      {present.map(({ label, colour }) => (
        <span key={label}>
          <Dot colour={colour} />
          {label}
        </span>
      ))}
      {header.about.packages.length > 0 && (
        <span class="owners" title={`The application is ${header.about.packages.join(", ")}. --app changes that.`}>
          <Dot colour={SWATCHES.compiled.colour} />
          <b>application</b>
          <Dot colour={pale} />
          libraries
        </span>
      )}
    </>
  );
}

export function Graph({ scene, legend, more }: { scene: Scene; legend: ComponentChildren; more: string }) {
  const { source, state, update, profile } = scene;
  const isInverted = state.view === "inverted";
  const root = useMemo(() => (isInverted ? bottomUp : topDown)(source), [source, isInverted]);
  const focus = root.follow(state.zoom);
  const zoom = (branch: Branch) => update({ zoom: branch.path() });
  return (
    <>
      <Flame scene={scene} label={isInverted ? "Inverted graph" : "Flame graph"} focus={focus} zoom={zoom} />
      <footer>
        {focus === root ? (
          <div class="focus faint extra">Click a frame to zoom; Shift-click for {more}.</div>
        ) : (
          <div class="focus">
            <Name text={profile.names[focus.name]} strong />
            <span class="faint">{scene.describe(focus)[0]}</span>
            <button type="button" class="link" onClick={() => scene.open(focus.name)}>
              {more}
            </button>
            <button type="button" class="link" onClick={() => zoom(root)}>
              reset zoom
            </button>
          </div>
        )}
        <div class="legend">{legend}</div>
      </footer>
    </>
  );
}
