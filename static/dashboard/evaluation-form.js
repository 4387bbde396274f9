// Shows only the fields that the chosen kind of evaluation takes.
{
  const form = document.getElementById("evaluate");
  const kind = form.elements["evaluate-kind"];
  const show = () => {
    for (const input of form.querySelectorAll("[data-kinds]")) {
      input.disabled = input.parentElement.hidden = !input.dataset.kinds.split(" ").includes(kind.value);
    }
  };
  kind.addEventListener("change", show);
  show();
}
