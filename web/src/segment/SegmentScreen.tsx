import "./segment.css";
import { route } from "../shell/route";
import { SegmenterList } from "./SegmenterList";
import { SegmenterPage } from "./SegmenterPage";

export function SegmentScreen() {
  const name = route.value.path[1];
  return name ? <SegmenterPage key={name} name={name} /> : <SegmenterList />;
}
