// Text from the data only ever enters the page as text nodes.
function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children.filter(Boolean));
  return made;
}

// `columns` holds a header and a class for each.
function table(columns, rows) {
  const head = element("tr", "", ...columns.map(([name, kind]) => element("th", kind, name)));
  const body = rows.map((row) => element("tr", "", ...row.map((cell, i) => element("td", columns[i][1], cell))));
  return element("div", "scroll", element("table", "", element("thead", "", head), ...body));
}

// What the reader chose lives in the address, so that Back, a reload and a shared link keep it.
const recall = (name) => new URLSearchParams(location.search).get(name) ?? "";

function remember(name, value) {
  const address = new URL(location);
  if (value) address.searchParams.set(name, value);
  else address.searchParams.delete(name);
  history.replaceState(null, "", address);
}

function keepInAddress(controls, show, prefix = "") {
  const restore = () => {
    for (const control of controls) {
      control.value = recall(prefix + control.name);
      if (control.selectedIndex < 0) control.value = "";
    }
    show();
  };
  for (const control of controls) {
    control.autocomplete = "off";
    control.addEventListener("input", () => {
      remember(prefix + control.name, control.value);
      show(true);
    });
  }
  addEventListener("popstate", () => controls.some((c) => c.value !== recall(prefix + c.name)) && restore());
  restore();
}

for (const picker of document.querySelectorAll(".picker")) {
  const { columns, models } = JSON.parse(picker.querySelector("script").textContent);
  const select = picker.querySelector("select");
  select.append(...models.map(([name]) => new Option(name, name)));
  keepInAddress([select], () => {
    const [, sentences, rows] = models[select.selectedIndex - 1] ?? ["", [], []];
    const shown = sentences.map((sentence) => element("p", "", sentence));
    if (rows.length) shown.push(table(columns, rows));
    picker.querySelector("[role=status]").replaceChildren(...shown);
  });
}
