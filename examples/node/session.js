// A feedback session from Node, over gRPC, with a client generated from the contracts.
//
//     npm ci && npm run generate && node session.js [127.0.0.1:7700]

import { ConnectError, createClient } from "@connectrpc/connect";
import { createGrpcTransport } from "@connectrpc/connect-node";

import { IndexService } from "./generated/pathwood/v1/index_pb.js";
import { SessionsService } from "./generated/pathwood/v1/sessions_pb.js";

const transport = createGrpcTransport({ baseUrl: `http://${process.argv[2] ?? "127.0.0.1:7700"}` });
const index = createClient(IndexService, transport);
const sessions = createClient(SessionsService, transport);

const collection = "example-node";
const vectors = {
  "red-shoe": [1, 0, 1],
  "red-bag": [1, 0, 0.2],
  "red-hat": [1, 0.1, 0.1],
  "blue-shoe": [0, 1, 1],
  "blue-boot": [0.1, 1, 1],
};
const item = (id) => ({ case: "item", value: id });

await index.createCollection({ collection, dimensions: 3 });
await index.upsertItems({
  collection,
  items: Object.entries(vectors).map(([id, values]) => ({
    id,
    content: { case: "vector", value: { values } },
    metadata: { colour: id.split("-")[0] },
  })),
});

const started = await sessions.startSession({
  query: { collection, examples: [{ kind: item("red-shoe") }] },
});
console.log(`nearest: ${started.page.results[0].id}`);

const { page } = await sessions.addMarks({
  session: started.id,
  marks: [
    { target: item("blue-shoe"), grade: 1 },
    { target: item("red-bag"), grade: -1 },
  ],
});

// A streamed reply is an async iterable.
for await (const { items } of index.getItems({ collection, ids: [page.results[0].id] })) {
  console.log(`after marks: ${items[0].id}, ${items[0].metadata.colour}`);
}

await index.deleteCollection({ collection });

// Each error carries a stable reason beside its status code.
await index.getCollection({ collection }).catch((error) => {
  console.log(`once deleted: ${ConnectError.from(error).metadata.get("pathwood-reason")}`);
});
