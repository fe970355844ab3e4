function enlarged(values: Int32Array): Int32Array {
  const larger = new Int32Array(values.length * 2);
  larger.set(values);
  return larger;
}

/** A growing tree in which a node is found by its parent and its key. Node 0 is the root. */
export class Nodes {
  parent: Int32Array;
  key: Int32Array;
  size = 1;
  /** Most nodes have one child, which is found here without hashing. */
  private first: Int32Array;
  /** The other children, by open addressing; 0 is a free slot. */
  private slots = new Int32Array(1024);
  private hashed = 0;

  constructor(capacity: number) {
    this.parent = new Int32Array(capacity + 2);
    this.key = new Int32Array(capacity + 2);
    this.first = new Int32Array(capacity + 2);
  }

  /** The child of `parent` with this key, which is added if it is new. */
  child(parent: number, key: number): number {
    const first = this.first[parent];
    if (first === 0) {
      this.first[parent] = this.size;
      return this.add(parent, key);
    }
    if (this.key[first] === key) return first;
    const slot = this.slotOf(parent, key);
    if (this.slots[slot] !== 0) return this.slots[slot];
    const node = this.add(parent, key);
    this.slots[slot] = node;
    if (++this.hashed * 2 > this.slots.length) this.rehash();
    return node;
  }

  private add(parent: number, key: number): number {
    this.parent[this.size] = parent;
    this.key[this.size] = key;
    if (this.size + 1 === this.parent.length) {
      this.parent = enlarged(this.parent);
      this.key = enlarged(this.key);
      this.first = enlarged(this.first);
    }
    return this.size++;
  }

  private slotOf(parent: number, key: number): number {
    const { slots } = this;
    const mask = slots.length - 1;
    const hash = Math.imul(Math.imul(parent, 0x85ebca6b) + key, 0x9e3779b1);
    for (let slot = (hash ^ (hash >>> 15)) & mask; ; slot = (slot + 1) & mask) {
      const node = slots[slot];
      if (node === 0 || (this.parent[node] === parent && this.key[node] === key)) return slot;
    }
  }

  private rehash() {
    const old = this.slots;
    this.slots = new Int32Array(old.length * 4);
    for (const node of old) {
      if (node !== 0) this.slots[this.slotOf(this.parent[node], this.key[node])] = node;
    }
  }
}
