/** The gateway's API, typed from its OpenAPI document. A call that fails throws an ApiError. */

import { signal } from "@preact/signals";
import createClient from "openapi-fetch";
import type { components, paths } from "./schema";

export type Schemas = components["schemas"];

export class ApiError extends Error {
  readonly reason: Schemas["Error"]["reason"];

  constructor({ reason, message }: Schemas["Error"]) {
    super(message.replace(/^[a-z]/, (first) => first.toUpperCase()));
    this.reason = reason;
  }
}

/** What the last call showed of the server. */
export const connection = signal<"open" | "locked" | "lost">("open");

// Relative, so that the page also works under a proxy's path.
export const api = createClient<paths>({ baseUrl: "." });

function lost(): ApiError {
  connection.value = "lost";
  const message = "The server does not answer. Check that it is still running.";
  return new ApiError({ reason: "UNAVAILABLE", message });
}

api.use({
  onError: ({ request }) => (request.signal.aborted ? undefined : lost()),
  async onResponse({ response }) {
    if (response.status === 401) connection.value = "locked";
    else if (response.ok && connection.value === "lost") connection.value = "open";
    if (response.ok) return;
    // Only a proxy whose server has gone answers in another form.
    const failure: Schemas["Failure"] | undefined = await response.json().catch(() => undefined);
    throw failure?.error ? new ApiError(failure.error) : lost();
  },
});

/** The body of a call's reply. */
export async function reply<Data>(call: Promise<{ data?: Data }>): Promise<Data> {
  return (await call).data as Data;
}

/** The messages of a call that streams, which must be made with `parseAs: "stream"`. */
export async function* messages<Message>(call: Promise<{ response: Response }>) {
  const text = (await call).response.body?.pipeThrough(new TextDecoderStream()).getReader();
  let unfinished = "";
  for (let read = await text?.read(); read && !read.done; read = await text?.read()) {
    const lines = read.value.split("\n");
    lines[0] = unfinished + lines[0];
    unfinished = lines.pop() ?? "";
    for (const line of lines) {
      const { result, error }: { result: Message; error?: Schemas["Error"] } = JSON.parse(line);
      if (error) throw new ApiError(error);
      yield result;
    }
  }
}

/** The options that make a file the body of a call. */
export function rawBody(file: Blob) {
  const headers = { "Content-Type": "application/octet-stream" };
  return { body: "", bodySerializer: () => file, headers };
}

/** Follows a list to its last page. */
export async function allPages<Page extends { next_page_token: string }>(
  fetchPage: (query: { page_size: number; page_token: string }) => Promise<{ data?: Page }>,
): Promise<Page[]> {
  const pages: Page[] = [];
  do {
    const page_token = pages.at(-1)?.next_page_token ?? "";
    pages.push(await reply(fetchPage({ page_size: 1000, page_token })));
  } while (pages.at(-1)?.next_page_token);
  return pages;
}

/** What an infinite query needs to follow a list. */
export const PAGED = {
  initialPageParam: "",
  getNextPageParam: (page: { next_page_token: string }) => page.next_page_token || undefined,
};
