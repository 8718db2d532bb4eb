const NAMES: Record<string, string> = {
  T: "time points",
  Z: "slices",
  C: "channels",
  Y: "rows",
  X: "columns",
};

/** "ZYX" is "slices × rows × columns", or with a shape "30 slices × 512 rows × 512 columns". */
export function describeAxes(axes: string, shape: string[] = []): string {
  return [...axes].map((axis, at) => `${shape[at] ?? ""} ${NAMES[axis] ?? "?"}`.trim()).join(" × ");
}

/** The shape, and the likely axes, that the server names when it cannot tell a file's. */
export function readAmbiguity(message: string) {
  const own = message.slice(message.lastIndexOf("axes of shape"));
  return {
    shape: own.match(/\(([\d, ]+)\)/)?.[1]?.split(", ") ?? [],
    likely: [...own.matchAll(/axes="(\w+)"/g)].map((match) => match[1] as string),
  };
}
