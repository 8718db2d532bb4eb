import { MutationCache, notifyManager, QueryClient } from "@tanstack/preact-query";
import { clearError, toastError } from "../ui/toasts";

declare module "@tanstack/preact-query" {
  interface Register {
    /** `inline` means that the form shows the error itself. */
    mutationMeta: { inline?: boolean };
  }
}

// By default a timer tells of a change, so a frame or a second key press can come in between.
notifyManager.setScheduler(queueMicrotask);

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
