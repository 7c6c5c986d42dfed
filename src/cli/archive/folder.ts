import { createHash } from 'node:crypto';
import { createReadStream, createWriteStream, existsSync } from 'node:fs';
import { mkdir, open, readFile, rename, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { parse } from 'csv-parse';
import type { AuditReport, ProductView } from '../../client/index.js';
import { parseObject } from '../../client/reply.js';
import { counted, figure } from '../wording.js';

const MANIFEST = 'archive.json';
const FILE_NAMES = ['events.jsonl', 'orders.jsonl', 'orders.csv', 'ledger.csv', 'entries.jsonl'] as const;
export type FileName = (typeof FILE_NAMES)[number];

const NEWLINE = 0x0a;

export interface SavedFile {
  records: number;
  sha256: string;
}

/** It is written first with `complete: false`, which reserves the folder for one sale. */
export type Manifest = { productId: string; lastEventId: string; kept?: boolean } & (
  | { complete: false }
  | { complete: true; product: ProductView; audit: AuditReport; files: Partial<Record<FileName, SavedFile>> }
);

/** The files of one archive. A file gets its name only once it is whole and on the disk. */
export class ArchiveFolder {
  constructor(readonly path: string) {}

  /** Undefined for a folder with no archive. It throws if the folder has files that an archive would replace. */
  async readManifest(): Promise<Manifest | undefined> {
    const taken = [MANIFEST, ...FILE_NAMES].find((name) => existsSync(join(this.path, name)));
    if (!taken) return undefined;
    const manifest = taken === MANIFEST && parseObject(await readFile(join(this.path, MANIFEST), 'utf8'));
    if (manifest && 'lastEventId' in manifest) return manifest as Manifest;
    throw new Error(`${join(this.path, taken)} exists, and is no part of an archive. Give another folder.`);
  }

  async writeManifest(manifest: Manifest): Promise<void> {
    await mkdir(this.path, { recursive: true });
    await this.stage(MANIFEST, [`${JSON.stringify(manifest, null, 2)}\n`]);
    await this.publish([MANIFEST]);
  }

  /** Writes a file under a temporary name, and gives the SHA-256 of what was sent to it. */
  async stage(name: string, pieces: AsyncIterable<string> | string[]): Promise<string> {
    const hash = createHash('sha256');
    async function* hashed(): AsyncGenerator<string> {
      for await (const piece of pieces) {
        hash.update(piece);
        yield piece;
      }
    }
    // A run that was interrupted may have left one.
    await rm(this.staged(name), { force: true });
    await pipeline(hashed, createWriteStream(this.staged(name), { flags: 'wx', flush: true }));
    return hash.digest('hex');
  }

  async publish(names: string[]): Promise<void> {
    for (const name of names) await rename(this.staged(name), join(this.path, name));
    // The new names outlast a power cut only once the folder itself is synced.
    const folder = await open(this.path);
    await folder.sync().finally(() => folder.close());
  }

  /** Reads every file back, and throws unless it has the bytes that were sent and the records that are due. */
  async check(files: Partial<Record<FileName, SavedFile>>): Promise<void> {
    for (const [name, due] of Object.entries(files)) {
      const file = join(this.path, name);
      const hash = createHash('sha256');
      let lines = 0;
      for await (const bytes of createReadStream(file) as AsyncIterable<Buffer>) {
        hash.update(bytes);
        for (let at = bytes.indexOf(NEWLINE); at >= 0; at = bytes.indexOf(NEWLINE, at + 1)) lines++;
      }
      if (hash.digest('hex') !== due.sha256) throw new Error(`${file} differs from what was written to it.`);
      const records = name.endsWith('.csv') ? await countRows(file) : lines;
      if (records !== due.records) {
        throw new Error(`${file} has ${counted(records, 'record')}, and should have ${figure(due.records)}.`);
      }
    }
  }

  private staged(name: string): string {
    return join(this.path, `${name}.partial`);
  }
}

/** The parser also refuses a row that was cut short. */
async function countRows(file: string): Promise<number> {
  const parser = parse({ bom: true });
  await pipeline(createReadStream(file), parser.resume());
  return parser.info.records - 1;
}
