/** Signing in to a server that has an API key, and waiting for one that has gone. */

import { useMutation } from "@tanstack/preact-query";
import { Unplug } from "lucide-preact";
import { useEffect, useRef, useState } from "preact/hooks";
import { cache } from "../api/cache";
import { ApiError, api, connection } from "../api/client";
import { Button } from "../ui/Button";
import { Field } from "../ui/fields";
import { Notice } from "../ui/states";

// Scripts cannot see the cookie, so this tells whether there is one to remove.
const SIGNED_IN = "pathwood-signed-in";
const RETRY_MS = 2000;

export function isSignedIn(): boolean {
  return localStorage.getItem(SIGNED_IN) !== null;
}

export async function signOut() {
  await api.DELETE("/v1/sign-in");
  localStorage.removeItem(SIGNED_IN);
  location.reload();
}

export function SignIn() {
  const [key, setKey] = useState("");
  const signIn = useMutation({
    mutationFn: (offered: string) =>
      api.POST("/v1/sign-in", { headers: { Authorization: `Bearer ${offered}` } }),
    onSuccess() {
      localStorage.setItem(SIGNED_IN, "");
      cache.clear();
      connection.value = "open";
    },
    meta: { inline: true },
  });
  const field = useRef<HTMLInputElement>(null);
  useEffect(() => field.current?.focus(), []);
  const { error } = signIn;
  const unreachable = error instanceof ApiError && error.reason !== "UNAUTHENTICATED";
  return (
    <main class="sign-in">
      <form
        class="card stack"
        onSubmit={(event) => {
          event.preventDefault();
          signIn.mutate(key.trim());
        }}
      >
        <img src="icon.svg" alt="" width={44} height={44} />
        <h1>Sign in to Pathwood</h1>
        <Field label="API key" hint="Whoever runs this server can give it to you.">
          <input
            ref={field}
            type="password"
            required
            autocomplete="current-password"
            value={key}
            onInput={(event) => setKey(event.currentTarget.value)}
          />
        </Field>
        {error && (
          <Notice kind="error">
            {unreachable ? error.message : "That is not this server's key."}
          </Notice>
        )}
        <Button type="submit" kind="primary" busy={signIn.isPending}>
          Sign in
        </Button>
      </form>
    </main>
  );
}

export function LostConnection() {
  useEffect(() => {
    const params = { query: { page_size: 1 } };
    const ask = () => api.GET("/v1/collections", { params }).catch(() => undefined);
    const timer = setInterval(ask, RETRY_MS);
    return () => {
      clearInterval(timer);
      cache.invalidateQueries({ predicate: ({ state }) => state.status === "error" });
    };
  }, []);
  return (
    <p class="lost row" role="alert">
      <Unplug size={16} />
      The server does not answer. Trying again…
    </p>
  );
}
