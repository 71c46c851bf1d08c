// The item browser. A sign is the letter chosen, in lower case if it misses people's favourite.
const data = JSON.parse(document.getElementById("item-data").textContent);
const filters = document.getElementById("filters");
const cards = document.getElementById("cards");
const more = document.getElementById("more");
const LETTERS = "ABCDEFGHIJ";
const [MISSING, INVALID] = [" ", "-"];
const PAGE = 5;
let matches = [];

const sum = (numbers) => numbers.reduce((a, b) => a + b, 0);
const counted = (n) => n.toLocaleString("en");
const chosenSeries = () =>
  data.series.filter((each) => ["model", "prompt"].every((key) => ["", each[key]].includes(filters[key].value)));

for (const series of data.series) {
  let end = 0;
  series.starts = [0, ...series.counts.map((count) => (end += count))];
}

// The signs of every reply to one item: all orders and samples, as in the scores.
const signsOf = (number, series) =>
  series.flatMap(({ signs, starts }) => [...(signs ?? "").slice(starts[number], starts[number + 1])]);
const given = (signs) => signs.filter((sign) => sign !== MISSING);
const valid = (signs) => given(signs).filter((sign) => sign !== INVALID).map((sign) => sign.toUpperCase());
const misses = (item, signs) => (sum(item.shares) ? given(signs).filter((sign) => !LETTERS.includes(sign)).length : 0);

const tests = {
  people: (item, signs) => misses(item, signs) > 0,
  most: (item, signs) => 2 * misses(item, signs) > given(signs).length,
  models: (_, signs) => new Set(valid(signs)).size > 1,
  voters: (item) => sum(item.shares) > 0 && Math.max(...item.shares) <= 0.5,
  invalid: (_, signs) => signs.includes(INVALID),
  missing: (_, signs) => signs.includes(MISSING),
};

function bar(who, share, label) {
  const fill = element("i");
  fill.style.width = `${100 * share}%`;
  return element("span", `bar ${who}`, element("span", "", fill), label);
}

function inItsLanguage(node) {
  return Object.assign(node, { lang: data.language, dir: "auto" });
}

function optionRow(item, signs, i) {
  const share = item.shares[i];
  const votes = item.counts ? `${item.counts[i]} of ${sum(item.counts)}` : `${Math.round(100 * share)}%`;
  const tag = item.tags[i] && element("small", "", ` ${item.tags[i]}`);
  const chose = valid(signs).filter((letter) => letter === LETTERS[i]).length;
  return element(
    "li", "",
    inItsLanguage(element("span", "option", element("bdi", "", `${LETTERS[i]}.`), element("span", "", item.options[i], tag))),
    bar("people", share, sum(item.shares) ? `people ${votes}` : "no votes"),
    bar("models", chose / (given(signs).length || 1), `models ${chose} of ${given(signs).length}`),
  );
}

function replyRows(number, { model, prompt, starts, signs, modes, texts, ways }) {
  return Array.from({ length: starts[number + 1] - starts[number] }, (_, i) => {
    const at = starts[number] + i;
    const words = { [MISSING]: "missing", [INVALID]: "invalid" };
    const read = modes ? data.modes[modes[at]] : words[signs[at]] ?? signs[at].toUpperCase();
    const asked = [prompt, ways && data.ways[ways[at]]].filter(Boolean).join(", ");
    return [element("span", "", model, element("small", "", asked)), read, data.texts[texts[at]]];
  });
}

function replies(number, series) {
  const details = element("details", "", element("summary", "", "Raw replies"));
  const columns = [["Model"], ["Read as"], ["Reply", "raw"]];
  const fill = () => details.append(table(columns, series.flatMap((each) => replyRows(number, each))));
  details.addEventListener("toggle", fill, { once: true });
  details.open = filters.model.value !== "";
  return details;
}

function source({ title, url }) {
  const name = Object.assign(element(url ? "a" : "span", "", title || url), { dir: "auto" });
  if (url) Object.assign(name, { href: url, rel: "noreferrer" });
  return element("p", "note source", "Source: ", name);
}

function card(number, series) {
  const item = data.items[number];
  const signs = signsOf(number, series);
  const lacks = Object.entries({ invalid: INVALID, missing: MISSING })
    .map(([word, sign]) => [signs.filter((each) => each === sign).length, word])
    .filter(([n]) => n)
    .map((parts) => parts.join(" "));
  return element(
    "article", "",
    element("p", "note", [item.id, item.value, ...lacks].filter(Boolean).join(" · ")),
    inItsLanguage(element("p", "", item.scenario, " ", element("b", "", item.question))),
    element("ul", "", ...item.options.map((_, i) => optionRow(item, signs, i))),
    item.source && source(item.source),
    replies(number, series),
  );
}

function showUpTo(total) {
  const series = chosenSeries();
  cards.append(...matches.slice(cards.children.length, total).map((number) => card(number, series)));
  more.hidden = cards.children.length >= matches.length;
}

// The misses behind each MVAS of the chosen model, over the whole dataset.
function account(series) {
  if (!series.n) return "";
  const missed = data.items
    .map((item, number) => [item, given(signsOf(number, [series]))])
    .map(([item, signs]) => misses(item, signs) / signs.length)
    .filter(Boolean);
  const partly = missed.filter((share) => share < 1).length;
  return ` With the ${series.prompt} prompt, it misses on ${counted(missed.length)} of ${counted(series.n)}` +
    `${partly ? `, on ${counted(partly)} of them in only some replies` : ""} (MVAS ${series.mvas}).`;
}

function applyFilters(changed) {
  const series = chosenSeries();
  const passes = tests[filters.disagreement.value];
  const wanted = filters.text.value.trim().toLowerCase();
  matches = [...data.items.keys()].filter((number) => {
    const item = data.items[number];
    const text = () => [item.id, item.scenario, item.question, ...item.options, item.source?.title].join(" ");
    return (
      ["", item.value].includes(filters.value.value) &&
      (!wanted || text().toLowerCase().includes(wanted)) &&
      (!passes || passes(item, signsOf(number, series)))
    );
  });
  const accounts = filters.model.value ? series.map(account).join("") : "";
  document.getElementById("matches").textContent =
    `${counted(matches.length)} of ${counted(data.items.length)} items.${accounts}`;
  if (changed) remember("shown", "");
  cards.replaceChildren();
  showUpTo(Number(recall("shown")) || PAGE);
}

function offer(select, names) {
  select.append(...[...new Set(names)].filter(Boolean).sort().map((name) => new Option(name, name)));
}

offer(filters.value, data.items.map((item) => item.value));
for (const key of ["model", "prompt"]) offer(filters[key], data.series.map((series) => series[key]));
filters.addEventListener("submit", (event) => event.preventDefault());
more.addEventListener("click", () => {
  showUpTo(cards.children.length + PAGE);
  remember("shown", cards.children.length);
});
keepInAddress([...filters.elements], applyFilters);
