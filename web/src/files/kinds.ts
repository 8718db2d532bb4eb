/** Which files are worth sending as images. The lists are those of the Python client. */

export const IMAGES =
  /^\.(avif|bmp|gif|heic|heif|hif|j2k|jfif|jp2|jpe|jpeg|jpg|pbm|pgm|png|ppm|tif|tiff|webp)$/;
// What commonly lies beside photos, and is no mistake.
const COMPANIONS = /^\.(aae|csv|db|ini|json|jsonl|md|parquet|tsv|txt|xlsx|xmp)$/;

export function suffixOf(file: File): string | undefined {
  // A number names no format: scanners name their files like "1.2.840.17".
  return file.name.toLowerCase().match(/\.(?!\d*$)[^.]+$/)?.[0];
}

export function objection(file: File, mostBytes: number) {
  const suffix = suffixOf(file);
  if (suffix && COMPANIONS.test(suffix)) return { skipped: "it is not an image" };
  if (suffix && !IMAGES.test(suffix)) {
    return { failure: `${suffix} is not a supported image type; convert it to TIFF or PNG` };
  }
  if (!file.size) return { failure: "the file is empty" };
  if (file.size > mostBytes) {
    return { failure: `it is over this server's limit of ${mostBytes.toLocaleString()} bytes` };
  }
  return undefined;
}
