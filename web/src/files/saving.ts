const SHEET_ROWS = 1_048_576;

export function saveFile(name: string, content: Blob) {
  const anchor = document.createElement("a");
  anchor.href = URL.createObjectURL(content);
  anchor.download = name;
  anchor.click();
  // The browser opens the address some time after the click.
  setTimeout(() => URL.revokeObjectURL(anchor.href), 60_000);
}

/** Saves an .xlsx file. From a CSV file, a spreadsheet would read 007 as 7 and 1-2 as a date. */
export async function saveSheet(name: string, rows: (string | number)[][]) {
  if (rows.length > SHEET_ROWS) {
    throw new Error(
      `A sheet holds at most ${SHEET_ROWS.toLocaleString()} rows. The pathwood command exports more.`,
    );
  }
  const { writeXlsx } = await import("hucre/xlsx");
  const columns = rows.at(-1)?.map((cell) => (typeof cell === "string" ? { numFmt: "@" } : {}));
  // Plain text such as #N/A would be written as an error.
  const cells = new Map<string, { richText: { text: string }[] }>();
  for (const [down, row] of rows.entries()) {
    for (const [across, text] of row.map(String).entries()) {
      if (text.startsWith("#")) cells.set(`${down},${across}`, { richText: [{ text }] });
    }
  }
  const book = await writeXlsx({ sheets: [{ name: "Sheet", columns, rows, cells }] });
  saveFile(`${name}.xlsx`, new Blob([book as Uint8Array<ArrayBuffer>]));
}
