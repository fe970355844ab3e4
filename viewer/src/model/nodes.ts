/** A growing tree in which a node is found by its parent and its key. Node 0 is the root. */
export class Nodes {
  parent: Int32Array;
  key: Int32Array;
  size = 1;
  /** Open addressing; 0 is a free slot. */
  private slots: Int32Array;

  constructor(capacity: number) {
    const rounded = 2 ** Math.ceil(Math.log2(capacity + 16));
    this.parent = new Int32Array(rounded);
    this.key = new Int32Array(rounded);
    this.slots = new Int32Array(rounded * 2);
  }

  /** The child of `parent` with this key, which is added if it is new. */
  child(parent: number, key: number): number {
    const slot = this.slotOf(parent, key);
    if (this.slots[slot] !== 0) return this.slots[slot];
    const node = this.size++;
    this.slots[slot] = node;
    this.parent[node] = parent;
    this.key[node] = key;
    if (this.size === this.parent.length) this.grow();
    return node;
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

  private grow() {
    const { parent, key } = this;
    this.parent = new Int32Array(this.size * 2);
    this.parent.set(parent);
    this.key = new Int32Array(this.size * 2);
    this.key.set(key);
    this.slots = new Int32Array(this.size * 4);
    for (let node = 1; node < this.size; node++) this.slots[this.slotOf(parent[node], key[node])] = node;
  }
}
