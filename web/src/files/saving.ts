export function saveFile(name: string, content: Blob) {
  const anchor = document.createElement("a");
  anchor.href = URL.createObjectURL(content);
  anchor.download = name;
  anchor.click();
  // The browser opens the address some time after the click.
  setTimeout(() => URL.revokeObjectURL(anchor.href), 60_000);
}

/** A table in which a spreadsheet runs no text as a formula, written as the Python client does. */
export function csv(rows: (string | number)[][]): Blob {
  const cell = (value: string | number) =>
    typeof value === "number"
      ? value
      : `"${value.replace(/^'*[=+\-@]/, "'$&").replaceAll('"', '""')}"`;
  const lines = rows.map((row) => `${row.map(cell).join(",")}\r\n`);
  // Without the byte-order mark, Excel does not take the file for UTF-8.
  return new Blob(["\ufeff", ...lines], { type: "text/csv" });
}
