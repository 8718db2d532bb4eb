/** Sending picked files to a collection, one batch in memory at a time, from any screen. */

import { sha256 } from "@noble/hashes/sha2.js";
import { bytesToHex } from "@noble/hashes/utils.js";
import { addFiles, getItems, startIngest, upload } from "../api/items";
import type { Collection, IngestFile } from "../api/types";
import { objection } from "../files/kinds";
import type { Picked, PickedFile } from "../files/picked";
import { giveUp, passes } from "../jobs/feeding";
import { toastError } from "../ui/toasts";

const BATCH_FILES = 24;
const BATCH_BYTES = 16 << 20;
const FILES_AHEAD = 200;

let sending = 0;

addEventListener("beforeunload", (event) => sending && event.preventDefault());

export async function ingest(collection: Collection, picked: Picked) {
  sending += 1;
  await send(collection, picked).catch(toastError);
  sending -= 1;
}

async function send(collection: Collection, { folder, files }: Picked) {
  if (!files.length) throw new Error("There are no images in that folder.");
  const largest = collection.limits?.max_image_bytes ?? BATCH_BYTES;
  const { id } = await startIngest(collection.name, folder, files.length);
  let sent = 0;
  try {
    for (const batch of batches(files, Math.min(BATCH_BYTES, largest))) {
      const entries = await prepare(collection.name, batch, largest);
      if (!(await passes(id, sent - FILES_AHEAD))) return;
      sent += batch.length;
      await addFiles(id, entries, sent === files.length);
    }
  } catch (error) {
    await giveUp(id, error);
  }
}

function* batches(files: PickedFile[], mostBytes: number): Generator<PickedFile[]> {
  let batch: PickedFile[] = [];
  let bytes = 0;
  for (const each of files) {
    if (batch.length === BATCH_FILES || (batch.length && bytes + each.file.size > mostBytes)) {
      yield batch;
      [batch, bytes] = [[], 0];
    }
    batch.push(each);
    bytes += each.file.size;
  }
  yield batch;
}

/** Uploads the files that are new, as one run of bytes, and says what is wrong with the rest. */
async function prepare(name: string, batch: PickedFile[], largest: number): Promise<IngestFile[]> {
  const ids = batch.map(({ id }) => id);
  const stored = new Map((await getItems(name, ids)).map((item) => [item.id, item.checksum]));
  const entries: IngestFile[] = [];
  const fresh: { id: string; data: ArrayBuffer }[] = [];
  for (const { id, file } of batch) {
    const objected = objection(file, largest);
    const data = objected ? undefined : await file.arrayBuffer().catch(() => undefined);
    if (!data) entries.push({ id, ...(objected ?? { failure: "it could not be read" }) });
    else if (stored.has(id)) entries.push({ id, ...clash(data, stored.get(id)) });
    else fresh.push({ id, data });
  }
  if (!fresh.length) return entries;
  const whole = await upload(name, new Blob(fresh.map(({ data }) => data)));
  let offset = 0;
  for (const { id, data } of fresh) {
    entries.push({ id, upload: { ...whole, offset, size: data.byteLength } });
    offset += data.byteLength;
  }
  return entries;
}

/** A browser hides where a folder is, so an edited file and a namesake cannot be told apart. */
function clash(data: ArrayBuffer, checksum?: string) {
  return bytesToHex(sha256(new Uint8Array(data))) === checksum
    ? { skipped: "it is already in the collection" }
    : {
        failure:
          "a different image in the collection has this name; delete that item, " +
          "or add the folder above this one to keep both",
      };
}
