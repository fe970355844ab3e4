import type { ComponentChildren } from "preact";
import { useState } from "preact/hooks";
import { date, figure } from "../format";
import type { Api, Lists, Query } from "./api";

export interface Actions {
  api: Api;
  /** Does some work, and says meanwhile what it is. */
  attempt(label: string, work: () => Promise<unknown>): void;
  /** Shows an answer in the frame. */
  view(label: string, path: string, query: Query): void;
}

interface Row {
  key: string | number;
  cells: (string | number | null | undefined)[];
  buttons: Record<string, (() => unknown) | false>;
}

function Table({ id, headings, rows, empty }: { id: string; headings: string[]; rows: Row[]; empty: string }) {
  if (rows.length === 0) return <p class="faint">{empty}</p>;
  return (
    <table id={id}>
      <tr>
        {headings.map((heading) => (
          <th key={heading}>{heading}</th>
        ))}
      </tr>
      {rows.map(({ key, cells, buttons }) => (
        <tr key={key}>
          {cells.map((cell, column) => (
            <td key={headings[column]}>{cell}</td>
          ))}
          <td>
            {Object.entries(buttons).map(
              ([label, press]) =>
                press && (
                  <button key={label} type="button" onClick={press}>
                    {label}
                  </button>
                ),
            )}
          </td>
        </tr>
      ))}
    </table>
  );
}

/** A field's value, and the field. With `choices` it is a menu, which starts at the first. */
function useField(label: string, choices: string | string[]): [string, ComponentChildren] {
  const [value, set] = useState(typeof choices === "string" ? choices : choices[0]);
  const onInput = (event: Event) => set((event.target as HTMLInputElement).value);
  if (typeof choices === "string") {
    return [
      value,
      <label key={label}>
        {label} <input {...{ value, onInput }} />
      </label>,
    ];
  }
  return [
    value,
    <label key={label}>
      {label}{" "}
      <select {...{ value, onInput }}>
        {choices.map((choice) => (
          <option key={choice}>{choice}</option>
        ))}
      </select>
    </label>,
  ];
}

export function Targets({ targets, api, attempt, view }: Lists & Actions) {
  const [event, eventField] = useField("Event", ["cpu", "wall", "alloc", "lock", "leak", "all"]);
  const [seconds, secondsField] = useField("Seconds to profile", "10");
  const rows = targets.map(({ pid, started, service, version, pod, resident_bytes }) => ({
    key: pid,
    cells: [pid, service, version, pod?.name, figure(resident_bytes, "bytes")],
    buttons: {
      Profile: () => view(`Profiling for ${seconds} s`, `targets/${pid}/profile`, { started, event, seconds }),
      Threads: () => view("Reading the threads", `targets/${pid}/threads`, { started }),
      Record: () => attempt("Starting", () => api.call("POST", "recordings", {}, { pid, started, event })),
    },
  }));
  const empty = "No Java process runs that this server may profile.";
  return (
    <section>
      <h2>Targets</h2>
      {[eventField, secondsField]}
      <Table id="targets" headings={["Process", "Service", "Java", "Pod", "Memory"]} {...{ rows, empty }} />
    </section>
  );
}

export function Recordings({ recordings, api, attempt, view }: Lists & Actions) {
  const save = async (path: string, download: string) => {
    const href = await api.file(path);
    Object.assign(document.createElement("a"), { href, download }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
  };
  const rows = recordings.map(({ id, start, service, trigger, event, error, state, bytes }) => {
    const path = `recordings/${id}`;
    return {
      key: id,
      cells: [date(start), service, trigger ?? event, error ?? state, figure(bytes, "bytes")],
      buttons: {
        Open: () => view("Opening", path, { format: "html" }),
        Save: () => attempt("Saving", () => save(path, `${service}-${id}.jfr`)),
        Delete: () => confirm("Delete this recording?") && attempt("Deleting", () => api.call("DELETE", path)),
        Stop: state === "running" && (() => attempt("Stopping", () => api.call("POST", `${path}/stop`))),
      },
    };
  });
  const empty = "None yet. Record starts one, which runs until it is stopped or reaches the server's limit.";
  return (
    <section>
      <h2>Recordings</h2>
      <Table id="recordings" headings={["Start", "Service", "Event", "State", "Size"]} {...{ rows, empty }} />
    </section>
  );
}

export function History({ services, view }: Lists & Actions) {
  const [event, eventField] = useField("Event", ["cpu", "wall", "alloc", "lock", "all"]);
  const [from, fromField] = useField("From", "-15m");
  const [to, toField] = useField("To", "now");
  const rows = services.map(({ service, ...stored }) => ({
    key: service,
    cells: [service, date(stored.from), date(stored.to), figure(stored.bytes, "bytes")],
    buttons: {
      Open: () => view("Opening", "history", { service, event, from, to }),
      "Compare with before": () => view("Comparing", "history/diff", { service, event, from, to }),
    },
  }));
  const empty = "None yet. It begins a few seconds after a target starts, unless continuous profiling is off.";
  return (
    <section>
      <h2>History</h2>
      {[eventField, fromField, toField]}
      <Table id="services" headings={["Service", "From", "To", "Size"]} {...{ rows, empty }} />
    </section>
  );
}
