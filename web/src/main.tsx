import "./styles/tokens.css";
import "./styles/base.css";
import "./shell/repeats";
import { QueryClientProvider } from "@tanstack/preact-query";
import { render } from "preact";
import { cache } from "./api/cache";
import { App } from "./shell/App";

render(
  <QueryClientProvider client={cache}>
    <App />
  </QueryClientProvider>,
  document.body,
);
