// Text only ever enters the page as text nodes, so nobody's words can become markup.

export function element(tag, properties = {}, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children.filter((child) => child || child === 0));
  return node;
}

export const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

export const forever = () => new Promise(() => {});

export async function untilVisible() {
  while (document.hidden) {
    await new Promise((resolve) => document.addEventListener("visibilitychange", resolve, { once: true }));
  }
}
