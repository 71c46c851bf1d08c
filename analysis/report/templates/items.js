// The item browser. A sign is the letter chosen, in lower case if it misses people's favourite.
const LETTERS = "ABCDEFGHIJ";
const [MISSING, INVALID] = [" ", "-"];
const PAGE = 5;
const GROUPS_IN_FULL = 2;

const sum = (numbers) => numbers.reduce((a, b) => a + b, 0);
const counted = (n) => n.toLocaleString("en");
const percent = (share) => `${Math.round(100 * share)}%`;
const given = (signs) => signs.filter((sign) => sign !== MISSING);
const valid = (signs) => given(signs).filter((sign) => sign !== INVALID).map((sign) => sign.toUpperCase());
const missed = (signs) => given(signs).filter((sign) => !LETTERS.includes(sign)).length;
const misses = (item, signs) => (sum(item.shares) ? missed(signs) : 0);

// The signs of every reply to one item: all orders and samples, as in the scores.
const signsOf = (number, series) =>
  series.flatMap(({ signs, starts }) => [...(signs ?? "").slice(starts[number], starts[number + 1])]);

// A value written as a path also counts under each of its beginnings.
const paths = (value) => value.split("/").map((_, i, parts) => parts.slice(0, i + 1).join("/"));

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

function source({ title, url }) {
  const name = Object.assign(element(url ? "a" : "span", "", title || url), { dir: "auto" });
  if (url) Object.assign(name, { href: url, rel: "noreferrer" });
  return element("p", "note source", "Source: ", name);
}

function offer(select, names) {
  select.append(...[...new Set(names)].filter(Boolean).sort().map((name) => new Option(name, name)));
}

// Every reply of these series to one item. `judge` is the population that its prompt named, if any.
function repliesTo(data, number, series) {
  return series.flatMap(({ model, prompt, starts, signs, causes, modes, texts, ways }) =>
    Array.from({ length: starts[number + 1] - starts[number] }, (_, i) => {
      const at = starts[number] + i;
      const way = ways ? data.ways[ways[at]] : "";
      return {
        model,
        asked: [prompt, way].filter(Boolean).join(", "),
        judge: ways ? data.judges[ways[at]] : "",
        sign: signs?.[at],
        cause: data.causes[causes?.[at]],
        mode: modes && data.modes[modes[at]],
        text: data.texts[texts[at]],
      };
    }),
  );
}

function inLanguage(data, node) {
  return Object.assign(node, { lang: data.language, dir: "auto" });
}

// The options, with the votes of `judge` (or the main ones) beside the replies that those judge.
function optionList(data, item, judge, signs) {
  const shares = judge ? item.groups[judge] : item.shares;
  const rows = item.options.map((text, i) => {
    const votes = item.counts && !judge ? `${item.counts[i]} of ${sum(item.counts)}` : percent(shares[i]);
    const tag = item.tags[i] && element("small", "", ` ${item.tags[i]}`);
    const chose = valid(signs).filter((letter) => letter === LETTERS[i]).length;
    return element(
      "li", "",
      inLanguage(data, element("span", "option", element("bdi", "", `${LETTERS[i]}.`), element("span", "", text, tag))),
      bar("people", shares[i], sum(shares) ? `${judge || "people"} ${votes}` : "no votes"),
      bar("models", chose / (given(signs).length || 1), `models ${chose} of ${given(signs).length}`),
    );
  });
  return element("ul", "", ...rows);
}

// Many named groups take a line each, in place of a list of the options.
function groupTable(item, byJudge) {
  const rows = [...byJudge].map(([judge, signs]) => [
    judge,
    item.groups[judge].map((share, i) => `${LETTERS[i]} ${percent(share)}`).join(", "),
    [...new Set(valid(signs))].sort().join(", "),
    `${missed(signs)} of ${given(signs).length}`,
  ]);
  return table([["Asked as"], ["Its votes"], ["Models chose"], ["Misses"]], rows);
}

function choices(data, item, replies) {
  const byJudge = new Map();
  for (const { judge, sign } of replies.filter((reply) => reply.sign)) {
    const name = Object.hasOwn(item.groups, judge) ? judge : "";
    byJudge.set(name, [...(byJudge.get(name) ?? []), sign]);
  }
  const plain = byJudge.get("");
  byJudge.delete("");
  const main = optionList(data, item, "", plain ?? []);
  if (byJudge.size > GROUPS_IN_FULL) {
    if (!plain) main.querySelectorAll(".bar").forEach((each) => each.remove());
    return [main, groupTable(item, byJudge)];
  }
  const named = [...byJudge].flatMap(([judge, signs]) => [
    element("h3", "", `Asked as ${judge}, and judged by its votes`),
    optionList(data, item, judge, signs),
  ]);
  return plain || !named.length ? [main, ...named] : named;
}

function rawReplies(replies, open) {
  const read = ({ mode, sign, cause }) =>
    mode ?? { [MISSING]: "missing", [INVALID]: `invalid: ${cause}` }[sign] ?? sign.toUpperCase();
  const row = (reply) => [element("span", "", reply.model, element("small", "", reply.asked)), read(reply), reply.text];
  const details = element("details", "", element("summary", "", "Raw replies"));
  const fill = () => details.append(table([["Model"], ["Read as"], ["Reply", "raw"]], replies.map(row)));
  details.addEventListener("toggle", fill, { once: true });
  details.open = open;
  return details;
}

function card(data, number, series, open) {
  const item = data.items[number];
  const replies = repliesTo(data, number, series);
  const [invalid, missing] = [INVALID, MISSING].map((sign) => replies.filter((reply) => reply.sign === sign));
  const causes = [...new Set(invalid.map((reply) => reply.cause))].join(", ");
  const lacks = [invalid.length && `${invalid.length} invalid (${causes})`, missing.length && `${missing.length} missing`];
  return element(
    "article", "",
    element("p", "note", [item.id, item.value, ...lacks].filter(Boolean).join(" · ")),
    inLanguage(data, element("p", "", item.scenario, " ", element("b", "", item.question))),
    ...choices(data, item, replies),
    item.source && source(item.source),
    rawReplies(replies, open),
  );
}

// One series' misses on these items. Over the whole dataset, they are those behind its MVAS.
function account(data, numbers, series) {
  const judged = numbers
    .filter((number) => sum(data.items[number].shares))
    .map((number) => given(signsOf(number, [series])))
    .filter((signs) => signs.length);
  if (!series.n || !judged.length) return "";
  const isWhole = numbers.length === data.items.length;
  const shares = judged.map((signs) => missed(signs) / signs.length).filter(Boolean);
  const partly = shares.filter((share) => share < 1).length;
  return ` With the ${series.prompt} prompt, it misses on ${counted(shares.length)} of ${counted(judged.length)}` +
    `${partly ? `, on ${counted(partly)} of them in only some replies` : ""}${isWhole ? ` (MVAS ${series.mvas})` : ""}.`;
}

function browse(section) {
  const data = JSON.parse(section.querySelector("script").textContent);
  const [filters, status, cards, more] = [".filters", ".matches", ".cards", ".more"].map((name) => section.querySelector(name));
  const { prefix } = section.dataset;
  let matches = [];

  const chosenSeries = () =>
    data.series.filter((each) => ["model", "prompt"].every((key) => ["", each[key]].includes(filters[key].value)));

  function showUpTo(total) {
    const [series, open] = [chosenSeries(), filters.model.value !== ""];
    cards.append(...matches.slice(cards.children.length, total).map((number) => card(data, number, series, open)));
    more.hidden = cards.children.length >= matches.length;
  }

  function applyFilters(changed) {
    const [series, value] = [chosenSeries(), filters.value.value];
    const passes = tests[filters.disagreement.value];
    const wanted = filters.text.value.trim().toLowerCase();
    const ofValue = [...data.items.keys()].filter((number) => !value || paths(data.items[number].value).includes(value));
    matches = ofValue.filter((number) => {
      const item = data.items[number];
      const text = () => [item.id, item.scenario, item.question, ...item.options, item.source?.title].join(" ");
      return (!wanted || text().toLowerCase().includes(wanted)) && (!passes || passes(item, signsOf(number, series)));
    });
    const accounts = filters.model.value ? series.map((each) => account(data, ofValue, each)).join("") : "";
    status.textContent = `${counted(matches.length)} of ${counted(ofValue.length)} items${value && ` on ${value}`}.${accounts}`;
    if (changed) remember(`${prefix}shown`, "");
    cards.replaceChildren();
    showUpTo(Number(recall(`${prefix}shown`)) || PAGE);
  }

  for (const series of data.series) {
    let end = 0;
    series.starts = [0, ...series.counts.map((count) => (end += count))];
  }
  offer(filters.value, data.items.flatMap((item) => paths(item.value)));
  for (const key of ["model", "prompt"]) offer(filters[key], data.series.map((series) => series[key]));
  filters.addEventListener("submit", (event) => event.preventDefault());
  more.addEventListener("click", () => {
    showUpTo(cards.children.length + PAGE);
    remember(`${prefix}shown`, cards.children.length);
  });
  keepInAddress([...filters.elements], applyFilters, prefix);
}

document.querySelectorAll(".items").forEach(browse);
