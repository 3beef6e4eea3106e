// Puts cohort.html in the page. The page's policy lets no string become markup, so it is fetched as a document.

const request = Object.assign(new XMLHttpRequest(), { responseType: "document" });
await new Promise((onload, onerror) => {
  Object.assign(request, { onload, onerror }).open("GET", "static/cohort.html");
  request.send();
});
document.querySelector("main").append(request.response.getElementById("cohort"));
