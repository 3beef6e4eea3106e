// Paper gets a patient's text only from "Print document", and only that once. Some browsers never say that
// printing has ended, so whatever the user does next ends it too.
"use strict";

let printsAllowed = 0;

function stopPrintingDocument() {
  if (!document.body.classList.contains("printing-document")) return;
  document.body.classList.remove("printing-document");
  showReasons(shown.topics[shown.topic], shown.reason);
}

byId("print-document").addEventListener("click", () => {
  printsAllowed = 1;
  showText(shown.topics.filter((topic) => !topic.isMinor).flatMap((topic) => topic.marks));
  document.body.classList.add("printing-document");
  print();
});
byId("print-scores").addEventListener("click", () => {
  stopPrintingDocument();
  print();
});
addEventListener("beforeprint", () => printsAllowed-- > 0 || stopPrintingDocument());
for (const name of ["afterprint", "keydown", "pointerdown", "popstate"]) addEventListener(name, stopPrintingDocument, true);
