// Light or dark: the system's choice, until the user makes one.

import { redraw } from "../ui/dom.js";

const KEY = "isotherm.theme";
const systemIsDark = matchMedia("(prefers-color-scheme: dark)");
systemIsDark.addEventListener("change", () => applyTheme());

export function applyTheme() {
  const system = systemIsDark.matches ? "dark" : "light";
  document.documentElement.dataset.theme = localStorage.getItem(KEY) ?? system;
  redraw();
}

export function isDark() {
  return document.documentElement.dataset.theme === "dark";
}

export function switchTheme() {
  if (isDark() !== systemIsDark.matches) localStorage.removeItem(KEY);
  else localStorage.setItem(KEY, isDark() ? "light" : "dark");
  applyTheme();
}
