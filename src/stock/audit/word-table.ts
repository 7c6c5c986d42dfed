const ROWS_PER_BLOCK = 4096;

/** Rows of 32-bit words, found by number. A million rows of five words take 20 MB, a tenth of what objects would. */
export class WordTable {
  private readonly blocks = new Map<number, Uint32Array>();

  constructor(private readonly width: number) {}

  /** A view of the row, which is all zeros until it is set. */
  row(number: number): Uint32Array {
    const start = (number % ROWS_PER_BLOCK) * this.width;
    return this.blockOf(number).subarray(start, start + this.width);
  }

  word(number: number, column: number): number {
    return this.blockOf(number)[(number % ROWS_PER_BLOCK) * this.width + column]!;
  }

  private blockOf(number: number): Uint32Array {
    const index = Math.floor(number / ROWS_PER_BLOCK);
    let block = this.blocks.get(index);
    if (!block) this.blocks.set(index, (block = new Uint32Array(ROWS_PER_BLOCK * this.width)));
    return block;
  }
}

/** FNV-1a, which makes one word of a text. It has to notice damage, not forgery. */
export function fingerprint(text: string): number {
  let hash = 0x811c9dc5;
  for (let i = 0; i < text.length; i++) hash = Math.imul(hash ^ text.charCodeAt(i), 0x01000193);
  return hash >>> 0;
}
