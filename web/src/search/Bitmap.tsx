import { useLayoutEffect, useRef } from "preact/hooks";

const LONGEST_SIDE = 1600;

export function Bitmap({ bitmap }: { bitmap: ImageBitmap }) {
  const canvas = useRef<HTMLCanvasElement>(null);
  const scale = Math.min(1, LONGEST_SIDE / Math.max(bitmap.width, bitmap.height));
  const [width, height] = [Math.ceil(bitmap.width * scale), Math.ceil(bitmap.height * scale)];
  useLayoutEffect(() => {
    canvas.current?.getContext("2d")?.drawImage(bitmap, 0, 0, width, height);
  }, [bitmap, width, height]);
  return <canvas ref={canvas} class="picture" width={width} height={height} />;
}
