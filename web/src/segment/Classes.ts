import { computed, signal } from "@preact/signals";
import { toastError } from "../ui/toasts";
import { type ClassStyle, restyle } from "./calls";

const HIGHEST_LABEL = 255;

export function className({ label, name }: ClassStyle): string {
  return name || `Class ${label}`;
}

/** A segmenter's classes: those that have a style, and those that turn up in tiles. */
export class Classes {
  readonly all = signal<ClassStyle[]>([]);
  /** Labels that are known to have been painted. */
  readonly used = signal<ReadonlySet<number>>(new Set());
  /** Labels that the overlay leaves clear: at first the background's, as in exports. */
  readonly hidden = signal<ReadonlySet<number>>(new Set([1]));
  readonly chosenLabel = signal(0);
  private saving: Promise<unknown> = Promise.resolve();

  constructor(
    private readonly segmenter: string,
    styles: ClassStyle[],
  ) {
    this.all.value = styles;
  }

  readonly chosen = computed<ClassStyle | undefined>(
    () => this.all.value.find(({ label }) => label === this.chosenLabel.value) ?? this.all.value[0],
  );

  get nextLabel(): number | undefined {
    const labels = Array.from({ length: HIGHEST_LABEL }, (_, index) => index + 1);
    return labels.find((label) => !this.all.value.some((each) => each.label === label));
  }

  noticeUsed(styles: ClassStyle[]) {
    for (const style of styles.filter(({ label }) => !this.used.value.has(label))) {
      this.used.value = new Set(this.used.value).add(style.label);
      if (!this.all.value.some(({ label }) => label === style.label)) this.show(style);
    }
  }

  async add(label: number) {
    const styles = await this.save({ label, name: `Class ${label}`, colour: "" });
    for (const style of styles.filter((each) => each.label === label)) this.show(style);
  }

  /** On this page only, while a colour is still being chosen. */
  show(style: ClassStyle) {
    const others = this.all.value.filter(({ label }) => label !== style.label);
    this.all.value = [...others, style].sort((a, b) => a.label - b.label);
  }

  change(style: ClassStyle) {
    this.show(style);
    this.save(style).catch(toastError);
  }

  remove(label: number) {
    this.all.value = this.all.value.filter((each) => each.label !== label);
    this.save({ label, name: "", colour: "" }).catch(toastError);
  }

  toggle(label: number) {
    const hidden = new Set(this.hidden.value);
    if (!hidden.delete(label)) hidden.add(label);
    this.hidden.value = hidden;
  }

  /** Ends when the server has every change, so that an export has them too. */
  saved(): Promise<unknown> {
    return this.saving;
  }

  private save(style: ClassStyle): Promise<ClassStyle[]> {
    const saved = this.saving.then(() => restyle(this.segmenter, [style]));
    this.saving = saved.catch(() => undefined);
    return saved;
  }
}
