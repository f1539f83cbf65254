// Starts the page.

import { Shell } from "./shell/shell.js";
import { applyTheme } from "./shell/theme.js";
import { mount } from "./ui/dom.js";

applyTheme();
const shell = new Shell();
mount(/** @type {HTMLElement} */ (document.getElementById("page")), () => shell.render());
