// Undoes crates/formats/src/html/base91.rs and columns.rs.
import type { Header } from "./header";

export type Columns = (name: string) => Float64Array;

function fromBase91(text: string): Uint8Array<ArrayBuffer> {
  const digits = new TextEncoder().encode(text);
  const bytes = new Uint8Array(Number.parseInt(text, 10));
  const value = (character: number) => character - (character > 60 ? 36 : 35);
  for (let at = digits.indexOf(32) + 1, to = 0, pending = 0, count = 0; at < digits.length; at += 2) {
    pending |= (value(digits[at]) + value(digits[at + 1]) * 91) << count;
    for (count += 13; count >= 8; count -= 8) {
      bytes[to++] = pending;
      pending >>= 8;
    }
  }
  return bytes;
}

function decode(tokens: Uint8Array, raw: Uint8Array): Float64Array {
  const values = new Float64Array(tokens);
  if (raw.length === 0) return values;
  let next = 0;
  let pending = 0;
  let pendingBits = 0;
  for (let i = 0; i < tokens.length; i++) {
    const token = tokens[i];
    if (token < 16) continue;
    let value = 0;
    let scale = 1;
    // Sixteen bits at a time stay within the reach of the bit operators.
    for (let left = (token >> 2) - 2; left > 0; left -= 16) {
      const bits = Math.min(left, 16);
      for (; pendingBits < bits; pendingBits += 8) pending |= raw[next++] << pendingBits;
      value += (pending & ((1 << bits) - 1)) * scale;
      scale *= 1 << bits;
      pending >>= bits;
      pendingBits -= bits;
    }
    values[i] = value + (4 | (token & 3)) * scale;
  }
  return values;
}

export async function unpack(text: string): Promise<{ header: Header; columns: Columns }> {
  const inflater = new DecompressionStream("deflate-raw");
  const inflated = new Response(fromBase91(text)).body?.pipeThrough(inflater);
  const bytes = new Uint8Array(await new Response(inflated).arrayBuffer());
  let offset = bytes.indexOf(10) + 1;
  const header: Header = JSON.parse(new TextDecoder().decode(bytes.subarray(0, offset)));
  const parts = new Map<string, [Uint8Array, Uint8Array]>();
  for (const [name, tokens, raw] of header.columns) {
    parts.set(name, [bytes.subarray(offset, offset + tokens), bytes.subarray(offset + tokens, offset + tokens + raw)]);
    offset += tokens + raw;
  }
  const columns = (name: string) => {
    const part = parts.get(name);
    if (!part) throw new Error(`the column ${name} is missing`);
    return decode(...part);
  };
  return { header, columns };
}
