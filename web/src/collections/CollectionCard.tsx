import { useQuery } from "@tanstack/preact-query";
import { Images, Shapes, Tags } from "lucide-preact";
import { countQuery, coverQuery } from "../api/items";
import type { Collection } from "../api/types";
import { Picture } from "../items/Picture";
import { link } from "../shell/route";
import { counted, number } from "../ui/wording";

function contents({ encoder, dimensions }: Collection) {
  if (encoder) return { Icon: Images, kind: encoder };
  if (dimensions) return { Icon: Shapes, kind: `vectors of ${number(dimensions)}` };
  return { Icon: Tags, kind: "tags only" };
}

export function CollectionCard({ collection }: { collection: Collection }) {
  const { name } = collection;
  const count = useQuery(countQuery(name)).data;
  const covers = useQuery(coverQuery(name)).data?.filter((item) => item.checksum);
  const { Icon, kind } = contents(collection);
  return (
    <li>
      <a class="collection-card" href={link(["collections", name])}>
        <div class="covers" aria-hidden="true">
          {covers?.map((item) => (
            <Picture key={item.id} collection={collection} id={item.id} item={item} />
          ))}
          {covers?.length === 0 && <Icon size={36} strokeWidth={1.5} />}
        </div>
        <h2 class="clip">{name}</h2>
        <p class="muted clip">
          {count !== undefined && `${counted(count, "item")} · `}
          {kind}
        </p>
      </a>
    </li>
  );
}
