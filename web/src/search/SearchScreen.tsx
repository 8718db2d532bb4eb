import "./search.css";
import { WithCollection } from "../collections/WithCollection";
import { route } from "../shell/route";
import { SessionPage } from "./SessionPage";
import { StartPage } from "./StartPage";

export function SearchScreen() {
  const session = route.value.path[2];
  return (
    <WithCollection title="Search">
      {(collection) =>
        session ? (
          <SessionPage key={session} collection={collection} id={session} />
        ) : (
          <StartPage key={collection.id} collection={collection} />
        )
      }
    </WithCollection>
  );
}
