/** The files that a user dropped or chose, named as the Python client names a folder's files. */

export interface PickedFile {
  /** Its path within the folder, in NFC. */
  id: string;
  /** A handle: nothing is read until it is asked for. */
  file: File;
}

export interface Picked {
  /** The folder's name. Empty for loose files, and for several folders, whose names stay in ids. */
  folder: string;
  /** By id, without hidden files. */
  files: PickedFile[];
}

const SYSTEM_FOLDERS = ["__MACOSX", "@eaDir", "$RECYCLE.BIN", "System Volume Information"];

function visible(name: string): boolean {
  return !name.startsWith(".") && !SYSTEM_FOLDERS.includes(name);
}

function named(found: { path: string[]; file: File }[]): Picked {
  const top = found[0]?.path[0] ?? "";
  const folder = found.every(({ path }) => path.length > 1 && path[0] === top) ? top : "";
  const files = found
    .map(({ path, file }) => ({ path: path.slice(folder ? 1 : 0), file }))
    .filter(({ path }) => path.every(visible))
    .map(({ path, file }) => ({ id: path.join("/").normalize(), file }))
    .sort((a, b) => (a.id < b.id ? -1 : 1));
  const twin = files.find(({ id }, at) => id === files[at + 1]?.id);
  if (twin) throw new Error(`Two of the files are named “${twin.id}”; rename one.`);
  return { folder, files };
}

export async function chosen(files: Iterable<File>): Promise<Picked> {
  return named(
    [...files].map((file) => ({ path: (file.webkitRelativePath || file.name).split("/"), file })),
  );
}

export async function dropped(transfer: DataTransfer): Promise<Picked> {
  const entries = [...transfer.items].flatMap((item) => item.webkitGetAsEntry() ?? []);
  // An image dragged from another window is a file with no place on a disk.
  if (!entries.length) return chosen(transfer.files);
  const found = [];
  for (const entry of entries) {
    for await (const each of walk(entry)) found.push(each);
  }
  return named(found);
}

async function* walk(entry: FileSystemEntry): AsyncGenerator<{ path: string[]; file: File }> {
  if (entry.isFile) {
    const file = await new Promise<File>((done, fail) =>
      (entry as FileSystemFileEntry).file(done, fail),
    );
    yield { path: entry.fullPath.split("/").slice(1), file };
    return;
  }
  const reader = (entry as FileSystemDirectoryEntry).createReader();
  const read = () => new Promise<FileSystemEntry[]>((done, fail) => reader.readEntries(done, fail));
  for (let some = await read(); some.length; some = await read()) {
    for (const child of some) {
      if (visible(child.name)) yield* walk(child);
    }
  }
}
