// Undoes crates/formats/src/html/base91.rs and columns.rs.
import type { Header } from "./header";

export interface Columns {
  /** A column of indexes or other numbers below 2^31. */
  ints(name: string): Int32Array;
  floats(name: string): Float64Array;
}

type Part = [tokens: Uint8Array, raw: Uint8Array];

function fromBase91(text: string): Uint8Array<ArrayBuffer> {
  const digits = new TextEncoder().encode(text);
  const bytes = new Uint8Array(Number.parseInt(text, 10));
  const values = Uint8Array.from({ length: 128 }, (_, character) => character - (character > 60 ? 36 : 35));
  for (let at = digits.indexOf(32) + 1, to = 0, pending = 0, count = 0; at < digits.length; at += 2) {
    pending |= (values[digits[at]] + values[digits[at + 1]] * 91) << count;
    for (count += 13; count >= 8 && to < bytes.length; count -= 8) {
      bytes[to++] = pending;
      pending >>= 8;
    }
  }
  return bytes;
}

/** `values` starts as a copy of the tokens. */
function decode<T extends Int32Array | Float64Array>(values: T, [tokens, raw]: Part): T {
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
  const parts = new Map<string, Part>();
  for (const [name, tokens, raw] of header.columns) {
    parts.set(name, [bytes.subarray(offset, offset + tokens), bytes.subarray(offset + tokens, offset + tokens + raw)]);
    offset += tokens + raw;
  }
  const part = (name: string) => parts.get(name) as Part;
  const columns = {
    ints: (name: string) => decode(new Int32Array(part(name)[0]), part(name)),
    floats: (name: string) => decode(new Float64Array(part(name)[0]), part(name)),
  };
  return { header, columns };
}
