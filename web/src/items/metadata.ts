/** Each field by the dotted path that filters know it by, with its value as text. */
export function metadataFields(metadata: object = {}, prefix = ""): [string, string][] {
  const text = (value: unknown): string => {
    if (Array.isArray(value)) return value.map(text).join(", ");
    return typeof value === "string" ? value : JSON.stringify(value);
  };
  return Object.entries(metadata)
    .sort(([a], [b]) => a.localeCompare(b))
    .flatMap(([name, value]): [string, string][] =>
      value && typeof value === "object" && !Array.isArray(value)
        ? metadataFields(value, `${prefix}${name}.`)
        : [[prefix + name, text(value)]],
    );
}
