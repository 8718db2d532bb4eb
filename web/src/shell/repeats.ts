/** A held key or a double click would go on to act on what has not been seen yet. */

function swallow(event: Event) {
  event.preventDefault();
  event.stopImmediatePropagation();
}

let clicked: Element | null = null;

addEventListener(
  "click",
  (event) => {
    const control = event.target instanceof Element ? event.target.closest("a, button") : null;
    const unmeant = control !== clicked || control?.closest(".tile, .keyword, .answers");
    if (event.detail === 2 && control && unmeant) swallow(event);
    else clicked = control;
  },
  { capture: true },
);

addEventListener(
  "keydown",
  (event) => {
    const typing = event.target instanceof Element && event.target.matches("input, textarea");
    if (event.repeat && !typing && /^([a-z]|Enter)$/i.test(event.key)) swallow(event);
  },
  { capture: true },
);
