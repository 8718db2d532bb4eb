import { computed, signal } from "@preact/signals";

export interface Range {
  low: number;
  high: number;
}

/** Which of an image's channels are shown, and how. It has no effect on what is learnt. */
export class Contrast {
  /** By channel. One that has no range gets the server's, which follows the time point. */
  readonly ranges = signal<Record<number, Range>>({});
  readonly shown = signal<number[]>([]);

  constructor(private readonly channels: number) {
    this.reset();
  }

  readonly views = computed(() =>
    this.shown.value.map((channel) => ({ channel, ...this.ranges.value[channel] })),
  );

  get changed(): boolean {
    return this.shown.value.length < this.channels || Object.keys(this.ranges.value).length > 0;
  }

  reset() {
    this.ranges.value = {};
    this.shown.value = Array.from({ length: this.channels }, (_, channel) => channel);
  }

  /** An empty range is ignored. */
  set(channel: number, range: Range) {
    if (range.low < range.high) this.ranges.value = { ...this.ranges.value, [channel]: range };
  }

  toggle(channel: number) {
    const others = this.shown.value.filter((each) => each !== channel);
    this.shown.value = this.shown.value.includes(channel) ? others : [...others, channel];
  }
}
