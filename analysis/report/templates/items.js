// The item browser. Text from the data only ever enters the page as text nodes.
const data = JSON.parse(document.getElementById("item-data").textContent);
const filters = document.getElementById("filters");
const cards = document.getElementById("cards");
const more = document.getElementById("more");
const LETTERS = "ABCDEFGHIJ";
const PAGE = 5;
let matches = [];

function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children.filter(Boolean));
  return made;
}

const sum = (numbers) => numbers.reduce((a, b) => a + b, 0);
const chosenSeries = () =>
  data.series.filter((series) => ["", series.model].includes(filters.model.value));

// How many replies chose each option, with the invalid ones last.
function tally(number, series) {
  const counts = Array(data.items[number].options.length + 1).fill(0);
  for (const { choices, rotation } of series) {
    const sign = choices && !rotation ? choices[number] : " ";
    if (sign !== " ") counts[sign === "-" ? counts.length - 1 : LETTERS.indexOf(sign)] += 1;
  }
  return counts;
}

const disagreements = {
  people(item, counts) {
    const top = Math.max(...item.shares);
    return top > 0 && 2 * sum(counts.filter((_, i) => item.shares[i] === top)) < sum(counts);
  },
  models: (_, counts) => counts.slice(0, -1).filter(Boolean).length > 1,
  voters: (item) => sum(item.shares) > 0 && Math.max(...item.shares) <= 0.5,
  invalid: (_, counts) => counts.at(-1) > 0,
};

function bar(who, share, label) {
  const fill = element("i");
  fill.style.width = `${100 * share}%`;
  return element("span", `bar ${who}`, element("span", "", fill), label);
}

function optionRow(item, counts, i) {
  const share = item.shares[i];
  const votes = sum(item.counts) ? `${item.counts[i]} of ${sum(item.counts)}` : `${Math.round(100 * share)}%`;
  const tag = item.tags[i] && element("small", "", ` ${item.tags[i]}`);
  const text = element("span", "", element("b", "", `${LETTERS[i]}. `), item.options[i], tag);
  text.lang = "id";
  return element(
    "li", "", text,
    bar("people", share, sum(item.shares) ? `people ${votes}` : "no votes"),
    bar("models", counts[i] / (sum(counts) || 1), `models ${counts[i]} of ${sum(counts)}`),
  );
}

function replyRow(number, { model, prompt, rotation, choices, modes, texts }) {
  const text = data.texts[texts[number]];
  const sign = choices?.[number];
  const read = text === undefined ? "missing" : modes ? data.modes[modes[number]] : sign === "-" ? "invalid" : sign;
  const asked = rotation ? `${prompt}, ${LETTERS[rotation]} shown first` : prompt;
  return element(
    "tr", "",
    element("td", "", model, element("small", "", asked)),
    element("td", "", read),
    element("td", "raw", text),
  );
}

function replies(number, series) {
  const details = element("details", "", element("summary", "", "Raw replies"));
  const fill = () => {
    const head = ["Model", "Read as", "Reply"].map((name) => element("th", "", name));
    const asked = series.filter((each) => each.rotation < data.items[number].options.length);
    const rows = asked.map((each) => replyRow(number, each));
    details.append(element("div", "scroll", element("table", "", element("tr", "", ...head), ...rows)));
  };
  details.addEventListener("toggle", fill, { once: true });
  details.open = filters.model.value !== "";
  return details;
}

function card(number, series) {
  const item = data.items[number];
  const counts = tally(number, series);
  const invalid = counts.at(-1) && `${counts.at(-1)} invalid`;
  const text = element("p", "", item.scenario, " ", element("b", "", item.question));
  text.lang = "id";
  return element(
    "article", "",
    element("p", "note", [item.id, item.value, invalid].filter(Boolean).join(" · ")),
    text,
    element("ul", "", ...item.options.map((_, i) => optionRow(item, counts, i))),
    replies(number, series),
  );
}

function showMore() {
  const series = chosenSeries();
  const next = matches.slice(cards.children.length, cards.children.length + PAGE);
  cards.append(...next.map((number) => card(number, series)));
  more.hidden = cards.children.length >= matches.length;
}

function applyFilters() {
  const series = chosenSeries();
  const disagrees = disagreements[filters.disagreement.value];
  const wanted = filters.text.value.trim().toLowerCase();
  matches = [...data.items.keys()].filter((number) => {
    const item = data.items[number];
    const text = () => [item.id, item.scenario, item.question, ...item.options].join(" ");
    return (
      ["", item.value].includes(filters.value.value) &&
      (!wanted || text().toLowerCase().includes(wanted)) &&
      (!disagrees || disagrees(item, tally(number, series)))
    );
  });
  const [shown, all] = [matches.length, data.items.length].map((n) => n.toLocaleString("en"));
  document.getElementById("matches").textContent = `${shown} of ${all} items.`;
  cards.replaceChildren();
  showMore();
}

function offer(select, names) {
  select.append(...[...new Set(names)].filter(Boolean).sort().map((name) => new Option(name, name)));
}

offer(filters.value, data.items.map((item) => item.value));
offer(filters.model, data.series.map((series) => series.model));
filters.addEventListener("input", applyFilters);
filters.addEventListener("submit", (event) => event.preventDefault());
more.addEventListener("click", showMore);
applyFilters();
