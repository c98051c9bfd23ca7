// Only the browser knows the user's zone, so it sends each time in seconds.

const form = document.getElementById("reserve");

function convert() {
  for (const field of form.querySelectorAll("[data-seconds]")) {
    form.elements[field.dataset.seconds].value = field.value && new Date(field.value) / 1000;
  }
}

form?.addEventListener("input", convert);
