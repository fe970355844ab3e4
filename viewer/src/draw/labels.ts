// Shortens a frame's name from the left, so that the method is the last thing to go.

/** Ever shorter forms of a name: `java.util.HashMap.put`, `HashMap.put`, `put`. */
export function shorterForms(name: string): string[] {
  if (name.startsWith("[")) return [name];
  let bare = name;
  if (name.includes("::")) {
    for (let last = ""; last !== bare && bare.length < 4000; ) {
      last = bare;
      bare = bare.replace(/<[^<>]*>|\([^()]*\)( const)?/g, "");
    }
    const parts = bare.split("::");
    return [name, bare, parts.slice(-2).join("::"), parts[parts.length - 1]];
  }
  const parts = bare.split(".");
  const first = parts.findIndex((part) => /^[\p{Lu}$]/u.test(part));
  if (first < 0) return [name];
  return [name, parts.slice(Math.max(first, parts.length - 2)).join("."), parts[parts.length - 1]];
}

export class Labeller {
  private readonly widths = new Map<string, number>();
  private readonly forms = new Map<string, { text: string; width: number }[]>();

  constructor(private readonly measure: (text: string) => number) {}

  /** The longest form of `name` that fits, or else the start of the shortest. */
  fit(name: string, room: number): string {
    let forms = this.forms.get(name);
    if (!forms) {
      forms = shorterForms(name).map((text) => ({ text, width: this.widthOf(text) }));
      this.forms.set(name, forms);
    }
    const whole = forms.find((form) => form.width <= room);
    if (whole) return whole.text;
    let start = "";
    let left = room - this.widthOf("…");
    for (const character of forms[forms.length - 1].text) {
      left -= this.widthOf(character);
      if (left < 0) break;
      start += character;
    }
    return start.length > 1 ? `${start}…` : "";
  }

  /** Adding up characters ignores kerning, and is many times quicker than measuring each name. */
  private widthOf(text: string): number {
    let sum = 0;
    for (const character of text) {
      const width = this.widths.get(character) ?? this.measure(character);
      this.widths.set(character, width);
      sum += width;
    }
    return sum;
  }
}
