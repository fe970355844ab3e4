import { useState } from "preact/hooks";
import type { Finding } from "../data/header";
import type { Profile } from "../data/profile";
import { fromRange, type State, UNFILTERED, type Update } from "../state";

const SHOWN_AT_FIRST = 3;

/** The view of a finding's evidence. */
function evidenceView({ evidence }: Finding, { zero }: Profile): Partial<State> {
  const [longest] = evidence.ranges.toSorted((a, b) => b.to - b.from - (a.to - a.from));
  return {
    ...UNFILTERED,
    ...{ event: evidence.event ?? "", view: evidence.frame ? "method" : "flame", method: evidence.frame ?? "" },
    ...{ search: "", zoom: [], window: [], fold: [], threads: evidence.threads, subject: evidence.subject ?? "" },
    states: evidence.state ? [evidence.state] : [],
    range: longest ? fromRange({ from: longest.from - zero, to: longest.to - zero }) : [],
  };
}

function kindTitle(kind: string): string {
  return kind.replaceAll("_", " ").replace(/^(gc|jit)\b|^./, (start) => start.toUpperCase());
}

/** The summary with the culprit in bold, or with the culprit after it. */
function Sentence({ finding: { summary, culprit } }: { finding: Finding }) {
  const at = culprit ? summary.indexOf(culprit) : -1;
  return (
    <span class="sentence">
      {at < 0 ? `${summary} ` : summary.slice(0, at)}
      <b>{culprit}</b>
      {culprit && at >= 0 && summary.slice(at + culprit.length)}
    </span>
  );
}

export function Findings({ profile, state, update }: { profile: Profile; state: State; update: Update }) {
  const [showsAll, setShowsAll] = useState(false);
  const findings = profile.header.conclusions.findings ?? [];
  if (findings.length === 0) return null;
  const hidden = findings.slice(SHOWN_AT_FIRST);
  const alarms = hidden.filter((finding) => finding.alarm).length;
  return (
    <section class="findings" aria-label="Findings">
      <ol>
        {(showsAll ? findings : findings.slice(0, SHOWN_AT_FIRST)).map((finding) => {
          const view = evidenceView(finding, profile);
          const isShown = Object.entries(view).every(([key, value]) => `${state[key as keyof State]}` === `${value}`);
          return (
            <li key={finding}>
              <button type="button" aria-current={isShown} onClick={() => update(view)}>
                <span class={finding.alarm ? "kind alarm" : "kind"}>{kindTitle(finding.kind)}</span>
                <span class="cost">{finding.cost.text}</span>
                <Sentence finding={finding} />
              </button>
            </li>
          );
        })}
      </ol>
      {hidden.length > 0 && (
        <button type="button" class="link" onClick={() => setShowsAll(!showsAll)}>
          {showsAll ? "fewer" : `${hidden.length} more${alarms > 0 ? `, ${alarms} alarming` : ""}`}
        </button>
      )}
    </section>
  );
}
