import { infiniteQueryOptions, queryOptions } from "@tanstack/preact-query";
import { cache } from "./cache";
import { api, PAGED, reply, type Schemas } from "./client";
import { within } from "./collections";
import type { Filter } from "./items";
import { allOutcomes, finished } from "./jobs";
import type { Example, Hit, Session } from "./types";

const SHAPE = { results: 48, items_to_judge: 8, tags_to_judge: 3 };
export const LOWEST_THRESHOLD = 0.2;

type Round = Pick<Schemas["AddMarksRequest"], "marks" | "examples">;

export function sessionQuery(session: string) {
  return queryOptions({
    queryKey: ["session", session],
    queryFn: () => reply(api.GET("/v1/sessions/{session}", { params: { path: { session } } })),
    staleTime: 2000,
  });
}

export function sessionsQuery(collection: string) {
  return infiniteQueryOptions({
    queryKey: [...within(collection), "sessions"],
    queryFn: ({ pageParam }) => {
      const params = { path: { collection }, query: { page_size: 8, page_token: pageParam } };
      return reply(api.GET("/v1/collections/{collection}/sessions", { params }));
    },
    ...PAGED,
    select: ({ pages }) => pages.flatMap((page) => page.sessions),
  });
}

/** A session's examples and marks. */
export function historyQuery({ id: session, revision }: Session) {
  const params = { path: { session } };
  return queryOptions({
    queryKey: ["history", session, revision],
    queryFn: () => reply(api.GET("/v1/sessions/{session}/export", { params })),
    gcTime: 0,
  });
}

async function keep(call: Promise<{ data?: Session }>): Promise<Session> {
  const session = await reply(call);
  cache.setQueryData(sessionQuery(session.id).queryKey, session);
  return session;
}

export function startSession(collection: string, example: Example, filter?: Filter) {
  return keep(
    api.POST("/v1/collections/{collection}/sessions", {
      params: { path: { collection } },
      body: { query: { examples: [example], filter }, shape: SHAPE },
    }),
  );
}

export function addMarks({ id: session, revision }: Session, round: Round) {
  const params = { path: { session } };
  return keep(api.POST("/v1/sessions/{session}/marks", { params, body: { ...round, revision } }));
}

export function undoRound({ id: session, revision }: Session) {
  const params = { path: { session } };
  return keep(api.POST("/v1/sessions/{session}/undo", { params, body: { revision } }));
}

export function reloadSession(session: string) {
  cache.invalidateQueries(sessionQuery(session));
}

export function deleteSession(session: string) {
  return api.DELETE("/v1/sessions/{session}", { params: { path: { session } } });
}

export async function getRanking(session: string, limit: number): Promise<Hit[]> {
  const params = { path: { session }, query: { limit } };
  return (await reply(api.GET("/v1/sessions/{session}/ranking", { params }))).hits;
}

export function applySession(session: string, body: Schemas["ApplySessionRequest"]) {
  return finished(
    api.POST("/v1/sessions/{session}/apply", { params: { path: { session } }, body }),
  );
}

/** Every item that could get a tag from a session, best first. */
export function previewQuery({ id, revision }: Session) {
  return queryOptions({
    queryKey: ["preview", id, revision],
    queryFn: async (): Promise<Hit[]> => {
      const job = await applySession(id, { tag: id, threshold: LOWEST_THRESHOLD, dry_run: true });
      return (await allOutcomes(job.id)).map(({ id, confidence }) => ({ id, score: confidence }));
    },
    gcTime: 0,
  });
}
