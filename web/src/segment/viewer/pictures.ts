/** From a tile's bytes to something that can be drawn. */

import type { Tile } from "../calls";

/** The colour of each of the 256 values that a byte has. Each look keeps the pictures made in it. */
export class Look {
  private readonly table: Uint32Array;
  private readonly pictures = new WeakMap<Tile, OffscreenCanvas>();

  constructor(rgba: (value: number) => number[]) {
    const bytes = Array.from({ length: 256 }, (_, value) => rgba(value)).flat();
    this.table = new Uint32Array(Uint8ClampedArray.from(bytes).buffer);
  }

  picture(tile: Tile): OffscreenCanvas {
    let picture = this.pictures.get(tile);
    if (!picture) {
      picture = new OffscreenCanvas(tile.width, tile.height);
      picture.getContext("2d")?.putImageData(this.colour(tile), 0, 0);
      this.pictures.set(tile, picture);
    }
    return picture;
  }

  private colour({ width, height, pixels }: Tile): ImageData {
    const image = new ImageData(width, height);
    const { data } = image;
    if (pixels.length === 3 * width * height) {
      for (let from = 0, to = 0; from < pixels.length; from += 3, to += 4) {
        data[to] = pixels[from] as number;
        data[to + 1] = pixels[from + 1] as number;
        data[to + 2] = pixels[from + 2] as number;
        data[to + 3] = 255;
      }
    } else {
      const [words, table] = [new Uint32Array(data.buffer), this.table];
      for (let at = 0; at < pixels.length; at++) words[at] = table[pixels[at] as number] as number;
    }
    return image;
  }
}

export const GREY = new Look((value) => [value, value, value, 255]);
export const DOUBT = new Look((value) => [255, 0, 170, value]);

/** Classes in their colours, such as "#56b4e9". Any other value is clear. */
export function classLook(classes: { label: number; colour: string }[]): Look {
  return new Look((value) => {
    const colour = classes.find(({ label }) => label === value)?.colour;
    if (!colour) return [0, 0, 0, 0];
    return [...[1, 3, 5].map((at) => Number.parseInt(colour.slice(at, at + 2), 16)), 255];
  });
}
