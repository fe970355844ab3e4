// Undoes crates/formats/src/html/columns.rs.
import type { Header } from "./header";

export type Columns = (name: string) => Float64Array;

function fromBase64(text: string): Uint8Array<ArrayBuffer> {
  const binary = atob(text);
  const bytes = new Uint8Array(binary.length);
  for (let i = 0; i < bytes.length; i++) bytes[i] = binary.charCodeAt(i);
  return bytes;
}

function decode(tokens: Uint8Array, raw: Uint8Array): Float64Array {
  const values = new Float64Array(tokens.length);
  let next = 0;
  let pending = 0;
  let pendingBits = 0;
  for (let i = 0; i < tokens.length; i++) {
    const token = tokens[i];
    if (token < 16) {
      values[i] = token;
      continue;
    }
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
  const inflated = new Response(fromBase64(text)).body?.pipeThrough(inflater);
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
