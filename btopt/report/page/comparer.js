/** Brings comparer.html to life. `old` and `new` are the viewers of the pair of trees on show. */
class Comparer {
  #viewers = new Map();
  #hits = [];
  #hit = -1;

  constructor(section) {
    this.pairs = [...section.querySelectorAll(".pair")];
    this.changes = [...section.querySelectorAll(".changes button")];
    this.picker = section.querySelector(".tools select");
    this.query = section.querySelector(".tools input");
    this.tally = section.querySelector(".tools output");

    this.picker.onchange = () => this.show(this.picker.selectedIndex);
    this.query.oninput = () => this.#search();
    this.query.onkeydown = (event) => {
      if (event.key === "Enter") this.#nextHit(event.shiftKey ? -1 : 1);
    };
    for (const change of this.changes) change.onclick = () => this.#goTo(change);
    section.querySelector("[data-fold=unchanged]").onclick = () => this.#foldUnchanged();
    section.querySelector("[data-fold=none]").onclick = () => this.#both((viewer) => viewer.foldWhere(() => false));
    document.addEventListener("keydown", (event) => {
      const action = { n: () => this.#step(1), p: () => this.#step(-1), "/": () => this.query.select() }[event.key];
      if (!action || event.target.matches("input, select") || event.ctrlKey || event.metaKey || event.altKey) return;
      event.preventDefault();
      action();
    });
    if (this.pairs.length) this.show(+(this.changes[0]?.dataset.pair ?? 0));
  }

  show(number) {
    this.picker.selectedIndex = number;
    this.pairs.forEach((pair, i) => (pair.hidden = i !== number));
    if (!this.#viewers.has(number)) this.#viewers.set(number, this.#link(this.pairs[number]));
    [this.old, this.new] = this.#viewers.get(number);
    this.#search();
  }

  /** Two viewers that select and fold the same node together. */
  #link(pair) {
    const matching = JSON.parse(pair.dataset.matching);
    const partners = [new Map(matching), new Map(matching.map(([was, now]) => [now, was]))];
    const viewers = [...pair.querySelectorAll(".pane")].map((pane) => new TreeViewer(pane));
    const scale = Math.max(0.65, Math.min(...viewers.map((viewer) => viewer.fittingScale)));
    viewers.forEach((viewer, side) => {
      const other = viewers[1 - side];
      viewer.onselect = (key) => other.select(partners[side].get(key));
      viewer.onfold = (key, folded) => other.fold(partners[side].get(key), folded);
      viewer.zoom(scale);
    });
    return viewers;
  }

  #both(action) {
    return [this.old, this.new].flatMap(action);
  }

  #goTo(change) {
    for (const other of this.changes) other.ariaCurrent = other === change ? "true" : null;
    if (+change.dataset.pair !== this.picker.selectedIndex) this.show(+change.dataset.pair);
    this.old.select(change.dataset.old);
    this.new.select(change.dataset.new);
  }

  #step(by) {
    const at = this.changes.findIndex((change) => change.ariaCurrent);
    const change = this.changes.at(((at < 0 && by < 0 ? 0 : at) + by) % this.changes.length);
    change?.focus();
    change?.click();
  }

  #foldUnchanged() {
    const marked = (node) => node.element.hasAttribute("data-mark") || node.children.some(marked);
    this.#both((viewer) => viewer.foldWhere((node) => !!node.parent && !node.children.some(marked)));
  }

  #search() {
    this.#hits = this.#both((viewer) => viewer.search(this.query.value).map((key) => ({ viewer, key })));
    this.#hit = -1;
    this.tally.textContent = this.query.value ? `${this.#hits.length} found` : "";
  }

  #nextHit(by) {
    const count = this.#hits.length;
    if (!count) return;
    this.#hit = ((this.#hit < 0 && by < 0 ? 0 : this.#hit) + by + count) % count;
    const { viewer, key } = this.#hits[this.#hit];
    viewer.select(key);
    viewer.onselect(key);
    this.tally.textContent = `${this.#hit + 1} of ${count}`;
  }
}
