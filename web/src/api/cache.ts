import { MutationCache, QueryClient } from "@tanstack/preact-query";
import { clearError, toastError } from "../ui/toasts";

declare module "@tanstack/preact-query" {
  interface Register {
    /** `inline` means that the form shows the error itself. */
    mutationMeta: { inline?: boolean };
  }
}

export const cache = new QueryClient({
  mutationCache: new MutationCache({
    onMutate: clearError,
    onError(error, _variables, _context, mutation) {
      if (!mutation.meta?.inline) toastError(error);
    },
  }),
  // The server is often on this machine, and answers when the browser thinks it is offline.
  defaultOptions: {
    queries: { retry: false, networkMode: "always", refetchOnWindowFocus: false },
    mutations: { networkMode: "always" },
  },
});
