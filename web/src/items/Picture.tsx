import { ImageOff } from "lucide-preact";
import { useEffect, useState } from "preact/hooks";
import { connection } from "../api/client";
import { imageAddress } from "../api/items";
import type { Collection, Item } from "../api/types";
import { metadataFields } from "./metadata";

interface Props {
  collection: Collection;
  id: string;
  /** Needed only where the item may have no image. */
  item?: Item;
}

/** An item's image, or else what there is to tell it by. */
export function Picture({ collection, id, item }: Props) {
  const [failed, setFailed] = useState<string>();
  // A picture that failed is asked for again once the server is back.
  const lost = failed !== undefined && connection.value === "lost";
  useEffect(() => (lost ? () => setFailed(undefined) : undefined), [lost]);
  const pictured = item ? !!item.checksum : !!collection.encoder;
  if (pictured && failed !== id) {
    const address = imageAddress(collection.name, id);
    return (
      <img
        key={id}
        class="picture"
        src={address}
        alt={id}
        decoding="async"
        onError={() => setFailed(id)}
      />
    );
  }
  return (
    <span class="picture no-image">
      {pictured && <ImageOff size={16} />}
      <strong>{id}</strong>
      {item && <span class="clip">{item.tags.join(", ")}</span>}
      {metadataFields(item?.metadata)
        .slice(0, 3)
        .map(([field, value]) => (
          <span key={field} class="clip muted">
            {field}: {value}
          </span>
        ))}
    </span>
  );
}
