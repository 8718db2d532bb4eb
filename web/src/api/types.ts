import type { Schemas } from "./client";

export type Collection = Schemas["Collection"];
export type Example = Schemas["ExampleInput"];
export type Hit = Pick<Schemas["Hit"], "id" | "score">;
export type IngestFile = Schemas["IngestFile"];
export type Item = Schemas["Item"];
export type Job = Schemas["Job"];
export type PendingTag = Schemas["PendingTag"];
export type Session = Schemas["Session"];
export type Tag = Schemas["Tag"];
