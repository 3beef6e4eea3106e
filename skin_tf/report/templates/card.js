// Fonts and names vary in width, so a full card shrinks its type until it fits the page.
"use strict";

const sheet = document.querySelector("main");
const PAGE_HEIGHT = (272 / 25.4) * 96; // In pixels, with 5 mm to spare.
const height = () => sheet.lastElementChild.getBoundingClientRect().bottom - sheet.firstElementChild.getBoundingClientRect().top;

addEventListener("load", () => {
  for (let scale = 0.98; scale > 0.65 && height() > PAGE_HEIGHT; scale -= 0.02) sheet.style.setProperty("--scale", scale);
});
