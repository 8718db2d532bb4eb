import { Brush } from "lucide-preact";
import { Screen } from "../shell/Screen";
import { Empty } from "../ui/states";

export function SegmentScreen() {
  return (
    <Screen title="Segment">
      <Empty icon={Brush} title="No segmenters" />
    </Screen>
  );
}
