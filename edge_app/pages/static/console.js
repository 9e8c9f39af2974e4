// What every operator's page needs. All wording is in the templates.

for (const time of document.querySelectorAll("time")) {
  const style = { dateStyle: "medium", timeStyle: "clock" in time.dataset ? "short" : undefined };
  if (!time.dateTime.includes("T")) style.timeZone = "UTC"; // a day is the same day everywhere
  time.textContent = new Date(time.dateTime).toLocaleString(document.documentElement.lang, style);
}

for (const input of document.querySelectorAll("input[type=date]")) {
  input.valueAsNumber ||= Date.now() - 60_000 * new Date().getTimezoneOffset();
}

document.addEventListener("submit", (event) => {
  const form = event.target;
  const question = form.querySelector("[data-confirm]:is(:checked, :not(input))")?.dataset.confirm;
  if (question && !confirm(question)) return event.preventDefault();
  if (form.elements.now) form.elements.now.value = new Date().toISOString();
  if (form.method === "post") document.body.dataset.leaving = "";
});

document.querySelector("#print")?.addEventListener("click", () => print());
