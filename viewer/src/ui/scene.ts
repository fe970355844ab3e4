// What every view is given.
import { useMemo } from "preact/hooks";
import type { Unit } from "../data/header";
import type { Profile } from "../data/profile";
import type { Look } from "../draw/flame";
import { strengthOf, swatchOf, type Theme } from "../draw/palette";
import type { Branch, Weighed } from "../model/branch";
import type { Matches } from "../model/search";
import type { State, Update } from "../state";

export interface Scene {
  profile: Profile;
  state: State;
  update: Update;
  unit: Unit;
  source: Weighed;
  matches: Matches | null;
  look: Look;
  /** The figures of a frame, one line each. */
  describe: (branch: Branch) => string[];
  /** Leads to more on a method. */
  open: (name: number) => void;
}

export function useKindLook(profile: Profile, theme: Theme, matches: Matches | null): Look {
  return useMemo(() => {
    const hasApplication = profile.header.about.packages.length > 0;
    const colourOf = ({ name, kind }: Branch): [string, number] => {
      const owner = profile.owner[name];
      return [swatchOf(kind, owner).colour, strengthOf(owner, hasApplication, theme)];
    };
    return { theme, colourOf, matches: matches?.names };
  }, [profile, theme, matches]);
}
