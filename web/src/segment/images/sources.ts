import { IMAGES, suffixOf } from "../../files/kinds";
import type { Picked } from "../../files/picked";

const VOLUMES = /^\.(btf|gz|nii|npy|tf2|tf8)$/;
const DICOM = /^\.(dcm|dicom|ima)$/;

/** The files of one image. */
export interface Source {
  id: string;
  files: File[];
}

/** Leaves out what is no image. The DICOM files in a folder are one series. */
export async function sourcesIn({ folder, files }: Picked): Promise<Source[]> {
  const sources: Source[] = [];
  const series = new Map<string, Source>();
  for (const { id, file } of files) {
    const suffix = suffixOf(file);
    if (suffix && (IMAGES.test(suffix) || VOLUMES.test(suffix))) {
      sources.push({ id, files: [file] });
    } else if (suffix ? DICOM.test(suffix) : await isDicom(file)) {
      const parent = id.slice(0, Math.max(0, id.lastIndexOf("/")));
      const own = series.get(parent) ?? { id: parent || folder || id, files: [] };
      own.files.push(file);
      series.set(parent, own);
    }
  }
  return [...sources, ...series.values()];
}

async function isDicom(file: File): Promise<boolean> {
  return file.name !== "DICOMDIR" && (await file.slice(128, 132).text()) === "DICM";
}
