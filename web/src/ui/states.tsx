/** What a screen shows in place of its content. */

import "./states.css";
import type { UseQueryResult } from "@tanstack/preact-query";
import { CircleAlert, Info, LoaderCircle, type LucideIcon, RotateCw } from "lucide-preact";
import type { ComponentChildren } from "preact";
import { Button } from "./Button";

interface EmptyProps {
  icon: LucideIcon;
  title: string;
  /** A sentence on what to do next. */
  hint?: string;
  /** Buttons that do it. */
  children?: ComponentChildren;
}

export function Empty({ icon: Icon, title, hint, children }: EmptyProps) {
  return (
    <div class="state">
      <Icon size={28} />
      <h2>{title}</h2>
      {hint && <p class="muted">{hint}</p>}
      {children && <div class="row wrap">{children}</div>}
    </div>
  );
}

export function Loading({ label = "Loading…" }: { label?: string }) {
  return (
    <div class="state loading muted" role="status">
      <LoaderCircle size={24} class="spin" />
      {label}
    </div>
  );
}

export function Failure({ error, retry }: { error: Error; retry: () => void }) {
  return (
    <div class="failure" role="alert">
      <Empty icon={CircleAlert} title="That did not work" hint={error.message}>
        <Button icon={RotateCw} onClick={() => retry()}>
          Try again
        </Button>
      </Empty>
    </div>
  );
}

interface LoadedProps<Data> {
  query: Pick<UseQueryResult<Data>, "data" | "error"> & { refetch: () => unknown };
  label?: string;
  children: (data: Data) => ComponentChildren;
}

/** A query's data, or else a spinner or its error. */
export function Loaded<Data>({ query, label, children }: LoadedProps<Data>) {
  if (query.data !== undefined) return <>{children(query.data)}</>;
  if (query.error) return <Failure error={query.error} retry={query.refetch} />;
  return <Loading label={label} />;
}

interface NoticeProps {
  kind?: "info" | "warning" | "error";
  children: ComponentChildren;
}

export function Notice({ kind = "info", children }: NoticeProps) {
  const Icon = kind === "info" ? Info : CircleAlert;
  return (
    <div class={`notice ${kind}`} role={kind === "error" ? "alert" : undefined}>
      <Icon size={16} />
      <div class="grow">{children}</div>
    </div>
  );
}
