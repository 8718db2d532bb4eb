import { ChevronRight } from "lucide-preact";
import type { ComponentChildren } from "preact";
import { useEffect } from "preact/hooks";

interface Props {
  title: string;
  /** The place that this one lies in. */
  parent?: { title: string; href: string };
  /** Controls beside the title. */
  tools?: ComponentChildren;
  /** Controls at the far end of the header. */
  actions?: ComponentChildren;
  /** They fill a column under the header. One with the class "scroll" scrolls. */
  children: ComponentChildren;
}

export function Screen({ title, parent, tools, actions, children }: Props) {
  useEffect(() => {
    document.title = `${title} · Pathwood`;
  }, [title]);
  return (
    <main class="screen">
      <header class="screen-header">
        {parent && (
          <a class="screen-parent" href={parent.href}>
            {parent.title}
            <ChevronRight size={16} />
          </a>
        )}
        <h1 class="clip">{title}</h1>
        {tools}
        <div class="screen-actions row">{actions}</div>
      </header>
      {children}
    </main>
  );
}
