// The page of one profile.
import type { Profile, Table } from "../data/profile";
import { amount, count, date, duration, figure, percent, plural } from "../format";
import type { Branch } from "../model/branch";
import { type State, toRange, type Update, useAddress } from "../state";
import { CallTree } from "./CallTree";
import { Chips } from "./Chips";
import { Filters } from "./Filters";
import { Findings } from "./Findings";
import { Graph, KindLegend } from "./Graph";
import { Header } from "./Header";
import { useKeys, useTheme } from "./hooks";
import { MethodTable } from "./MethodTable";
import { MethodView } from "./MethodView";
import { type Tab, Tabs, Toggle } from "./parts";
import { usePipeline } from "./pipeline";
import { Subjects, subjectTitle } from "./Subjects";
import { type Scene, useKindLook } from "./scene";
import { Timeline } from "./Timeline";
import { Toolbar } from "./Toolbar";

function factsOf({ header: { about } }: Profile, table: Table | undefined): string[] {
  const period = table?.event.period;
  const lost = about.losses.reduce((sum, loss) => sum + loss.samples, 0);
  return [
    about.pid !== null && `pid ${about.pid}`,
    about.host,
    about.runtime?.replace(/ 64-Bit Server VM|\(TM\)/g, ""),
    about.start !== null && date(about.start),
    about.start !== null && about.end !== null && duration(about.end - about.start),
    table &&
      table.event.unit !== "billionths" &&
      plural(table.samples, "sample") + (period ? ` at ${count(1 / period)} Hz` : ""),
    about.sampler && `sampler: ${about.sampler}`,
    lost > 0 ? `${count(lost)} lost` : about.sampler && "no loss reported",
  ].filter((fact): fact is string => Boolean(fact));
}

function blindSpotsOf({ header: { about } }: Profile, table: Table | undefined): string[] {
  const spots = about.losses.map(({ reason, samples }) => `${plural(samples, "sample")} lost: ${reason}.`);
  if (table?.incomplete) {
    const share = percent(table.incomplete, table.samples);
    spots.push(`${share} of these stacks do not reach their root; they are shown under [incomplete: …].`);
  }
  return [...spots, ...about.notes];
}

function viewsOf(table: Table): Tab[] {
  return [
    { id: "flame", label: "Flame" },
    { id: "inverted", label: "Inverted" },
    { id: "tree", label: "Tree" },
    { id: "table", label: "Table" },
    { id: "method", label: "Method" },
    ...(table.hasSubjects ? [{ id: "subjects", label: subjectTitle(table) }] : []),
  ];
}

/** The events that come first, last one first. */
const USUAL_EVENTS = ["leak", "lock", "alloc", "wall", "cpu"];

function Events({ profile, table, update }: { profile: Profile; table: Table; update: Update }) {
  const rank = ({ event }: Table) => (event.name.includes(".") ? -2 : USUAL_EVENTS.indexOf(event.name));
  const tables = profile.tables.toSorted((a, b) => rank(b) - rank(a));
  const choose = (event: string) => update({ event, zoom: [], subject: "", holders: "", lock: "" });
  const step = (by: number) => () =>
    choose(tables[(tables.indexOf(table) + by + tables.length) % tables.length].event.name);
  useKeys({ "[": step(-1), "]": step(1) });
  const tabs = tables.map(({ event, total }) => ({
    id: event.name,
    label: (
      <>
        <span title={event.name}>{event.name.replace(/^(\w+\.)+(?=[A-Z])/, "")}</span>{" "}
        <small>{figure(total, event.unit)}</small>
      </>
    ),
  }));
  return <Tabs name="Events" tabs={tabs} chosen={table.event.name} choose={choose} />;
}

function TimelineOptions({ state, update }: { state: State; update: Update }) {
  const flipHeat = () => update({ heat: !state.heat });
  useKeys({ h: flipHeat });
  const isMagnified = toRange(state.window) !== null;
  const magnify = () => update({ window: isMagnified ? [] : state.range });
  return (
    <div class="options">
      <Toggle
        on={isMagnified}
        flip={isMagnified || toRange(state.range) ? magnify : undefined}
        title="Stretch the selected range over the whole timeline"
      >
        Magnify
      </Toggle>
      <Toggle on={state.heat} flip={flipHeat} title="One column for each second, with time running down it">
        Heat map
      </Toggle>
    </div>
  );
}

function View({ scene, table, weights }: { scene: Scene; table: Table; weights: Float64Array }) {
  if (scene.source.weights.total[0] === 0) {
    return <p class="empty">{table.total > 0 ? "No samples pass these filters." : "This event has no samples."}</p>;
  }
  switch (scene.state.view) {
    case "tree":
      return <CallTree scene={scene} />;
    case "table":
      return <MethodTable scene={scene} />;
    case "method":
      return <MethodView scene={scene} />;
    case "subjects":
      return <Subjects scene={scene} table={table} weights={weights} />;
    default:
      return <Graph scene={scene} legend={<KindLegend scene={scene} />} more="callers and callees" />;
  }
}

function Explorer(props: { profile: Profile; table: Table; state: State; update: Update }) {
  const { profile, table, update } = props;
  const views = viewsOf(table);
  const state = views.some(({ id }) => id === props.state.view) ? props.state : { ...props.state, view: "flame" };
  const { groups, group, leaves, selection, filtered, selected, source, matches } = usePipeline(profile, table, state);
  const look = useKindLook(profile, useTheme(state.theme), matches);
  const { unit } = table.event;
  const share = (weight: number) => `${amount(weight, unit)}, ${percent(weight, source.weights.total[0])}`;
  const own = state.fold.includes("libraries") ? "self and folded" : "self";
  const describe = ({ total, self }: Branch) => [share(total), ...(self > 0 ? [`${own} ${share(self)}`] : [])];
  const open = (name: number) => {
    if (name > 0 && name < profile.firstLabel) update({ view: "method", method: profile.names[name], zoom: [] });
  };
  const scene: Scene = { profile, state, update, unit, source, matches, look, describe, open };
  const { extent } = table;
  return (
    <>
      <div class="bar">
        <Events profile={profile} table={table} update={update} />
        {extent && <TimelineOptions state={state} update={update} />}
      </div>
      {extent && <Timeline {...{ scene, table, extent, selection, leaves }} weights={filtered} />}
      <Toolbar scene={scene} views={views}>
        <Filters scene={scene} table={table} selection={selection} />
        {groups.length > 1 && (
          <select aria-label="Group" value={group} onChange={(e) => update({ group: e.currentTarget.value, zoom: [] })}>
            {groups.map((name) => (
              <option key={name} value={name}>
                {name === "none" ? "No grouping" : `By ${name}`}
              </option>
            ))}
          </select>
        )}
      </Toolbar>
      <Chips scene={scene} table={table} selection={selection} />
      <main>
        <View scene={scene} table={table} weights={selected} />
      </main>
    </>
  );
}

export function ProfilePage({ profile }: { profile: Profile }) {
  const [state, update] = useAddress();
  const theme = useTheme(state.theme);
  const named = (name?: string | null) => profile.tables.find((table) => table.event.name === name);
  const table = named(state.event) ?? named(profile.header.conclusions.event);
  const title = profile.header.about.target ?? "Profile";
  return (
    <>
      <Header {...{ title, theme, update }} facts={factsOf(profile, table)} blindSpots={blindSpotsOf(profile, table)} />
      <Findings profile={profile} state={state} update={update} />
      {table ? <Explorer {...{ profile, table, state, update }} /> : <p class="empty">This profile has no samples.</p>}
    </>
  );
}
