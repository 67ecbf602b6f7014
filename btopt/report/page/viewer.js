/** One tree's picture, made to pan, zoom, fold and select. A node's key is its position: "0.2", or "" for the root. */
class TreeViewer {
  /** Called with the node's key when the reader selects it, and with whether it is now folded. */
  onselect = () => {};
  onfold = () => {};

  constructor(pane) {
    this.view = pane.querySelector(".view");
    this.status = pane.querySelector("output");
    this.svg = pane.querySelector("svg");
    this.edges = this.svg.querySelector(".edges");
    this.trail = this.#draw("path", { class: "trail" });
    this.edges.after(this.trail);
    this.width = this.svg.viewBox.baseVal.width;
    this.nodes = new Map();
    for (const element of this.svg.querySelectorAll(".node")) this.#adopt(element);
    this.selected = null;
    this.scale = 1;
    this.#arrange();
    this.#listen(pane);
  }

  /** Select a node and bring it into view. Any other key, such as null, selects nothing. */
  select(key) {
    this.selected?.element.classList.remove("selected");
    const node = (this.selected = this.nodes.get(key) ?? null);
    this.status.textContent = node?.text.replaceAll("\n", "  ·  ") ?? "";
    node?.element.classList.add("selected");
    this.reveal(key);
  }

  /** Light up the paths to these nodes and dim the rest, with a trail to the `goal`. No keys put the lights out. */
  light(keys, goal = keys.at(-1)) {
    if (!keys.length && !this.view.classList.contains("lighting")) return;
    const lit = new Set(keys.flatMap((key) => this.#lineage(this.nodes.get(key))));
    const trail = this.#lineage(lit.size ? this.nodes.get(goal) : null);
    for (const node of this.nodes.values()) {
      node.element.classList.toggle("lit", lit.has(node));
      node.element.classList.toggle("taken", (node.taken = trail.includes(node)));
    }
    this.view.classList.toggle("lighting", lit.size > 0);
    this.#arrange();
    this.reveal(keys.at(-1));
  }

  /** Mark the nodes that mention the text, and return their keys. */
  search(text) {
    const wanted = text.trim().toLowerCase();
    this.view.classList.toggle("searching", wanted !== "");
    const mark = (node) => node.element.classList.toggle("found", !!wanted && node.text.toLowerCase().includes(wanted));
    return [...this.nodes.values()].filter(mark).map((node) => node.key);
  }

  /** Fold the nodes for which `folds(node)` holds, and unfold the others. */
  foldWhere(folds) {
    for (const node of this.nodes.values()) node.folded = node.children.length > 0 && folds(node);
    this.#arrange();
  }

  fold(key, folded) {
    this.foldWhere((node) => (node.key === key ? folded : node.folded));
  }

  reveal(key) {
    const node = this.nodes.get(key);
    if (!node) return;
    if (node.hidden) {
      const above = this.#lineage(node.parent);
      this.foldWhere((other) => other.folded && !above.includes(other));
    }
    const box = node.element.getBoundingClientRect(), frame = this.view.getBoundingClientRect();
    const offset = (start, end) =>
      box[start] >= frame[start] && box[end] <= frame[end] - 16 ? 0 : (box[start] + box[end] - frame[start] - frame[end]) / 2;
    this.view.scrollBy(offset("left", "right"), offset("top", "bottom"));
  }

  /** Zoom by a factor, keeping still a point of the view. */
  zoom(factor, x = 0, y = this.view.scrollTop ? this.view.clientHeight / 2 : 0) {
    const { scrollLeft, scrollTop } = this.view, before = this.scale;
    this.scale = Math.min(4, Math.max(0.02, before * factor));
    this.#resize();
    const ratio = this.scale / before;
    this.view.scrollTo((scrollLeft + x) * ratio - x, (scrollTop + y) * ratio - y);
  }

  /** The scale at which the whole tree shows. */
  get fittingScale() {
    return Math.min(1.25, (this.view.offsetWidth - 2) / this.width, (this.view.offsetHeight - 2) / this.height);
  }

  #adopt(element) {
    const key = element.dataset.position;
    const [x, width, room, fork] = element.dataset.box.split(" ").map(Number);
    const parent = key === "" ? null : this.nodes.get(key.replace(/\.?\d+$/, ""));
    const text = element.querySelector("title").textContent;
    const node = { key, element, parent, text, x, width, room, fork, children: [], size: 0, folded: false };
    this.nodes.set(key, node);
    if (!parent) return;
    this.#lineage(parent).forEach((ancestor) => ancestor.size++);
    if (parent.children.push(node) === 1) {
      parent.toggle = this.#draw("g", { class: "toggle", transform: `translate(${parent.width + 8} 0)` });
      parent.toggle.append(this.#draw("circle", { r: 7 }), this.#draw("text", { y: 4, "font-size": 12 }));
      parent.toggle.append(this.#draw("text", { x: 12, y: 4, "font-size": 11, "text-anchor": "start" }));
      parent.element.append(parent.toggle);
    }
  }

  /** Close up the rows of layout.py over what is folded away. */
  #arrange() {
    const rows = [];
    for (const node of this.nodes.values()) {
      node.hidden = !!node.parent && (node.parent.hidden || node.parent.folded);
      node.element.style.display = node.hidden ? "none" : "";
      if (node.hidden) continue;
      if (node.parent?.children[0] !== node) rows.push([]);
      rows.at(-1).push(node);
      if (node.toggle) {
        node.toggle.children[1].textContent = node.folded ? "+" : "−";
        node.toggle.children[2].textContent = node.folded ? `${node.size} more` : "";
      }
    }
    let top = 0;
    for (const row of rows) {
      const half = Math.ceil(Math.max(...row.map((node) => node.room)) / 2);
      for (const node of row) node.element.setAttribute("transform", `translate(${node.x} ${(node.y = top + half)})`);
      top += 2 * half;
    }
    this.shown = rows.flat();
    const edge = ({ parent, x, y }) =>
      `M${parent.x + parent.width} ${parent.y}` + (y === parent.y ? "" : `H${parent.fork}V${y - 8}q0 8 8 8`) + `H${x}`;
    const children = this.shown.slice(1);
    this.edges.setAttribute("d", children.map(edge).join(""));
    this.trail.setAttribute("d", children.filter((node) => node.taken).map(edge).join(""));
    this.height = top + 40;
    this.#resize();
  }

  #resize() {
    this.svg.setAttribute("viewBox", `0 0 ${this.width} ${this.height}`);
    this.svg.setAttribute("width", this.width * this.scale);
    this.svg.setAttribute("height", this.height * this.scale);
  }

  #listen(pane) {
    const view = this.view;
    const fit = () => this.zoom(this.fittingScale / this.scale);
    pane.querySelector("[data-fit]").onclick = fit;
    for (const button of pane.querySelectorAll("[data-zoom]")) button.onclick = () => this.zoom(+button.dataset.zoom);

    let dragged = 0;
    view.onpointerdown = () => (dragged = 0);
    view.onpointermove = (event) => {
      if (event.buttons !== 1 || event.pointerType === "touch") return;
      dragged += Math.abs(event.movementX) + Math.abs(event.movementY);
      view.scrollBy(-event.movementX, -event.movementY);
    };
    view.onclick = (event) => {
      const node = this.nodes.get(event.target.closest(".node")?.dataset.position);
      if (node && dragged < 5) event.target.closest(".toggle") ? this.#toggle(node) : this.#choose(node);
    };
    const wheel = (event) => {
      if (!event.ctrlKey && !event.metaKey) return;
      event.preventDefault();
      const frame = view.getBoundingClientRect();
      this.zoom(Math.exp(-event.deltaY / 400), event.clientX - frame.left, event.clientY - frame.top);
    };
    view.addEventListener("wheel", wheel, { passive: false });

    view.onkeydown = (event) => {
      const node = this.selected?.hidden ? null : this.selected;
      const arrow = (x, y, next) => () =>
        event.shiftKey ? view.scrollBy(80 * x, 80 * y) : this.#choose(node ? next() : this.shown[0]);
      const sibling = (step) => node.parent?.children[node.parent.children.indexOf(node) + step];
      const action = {
        ArrowLeft: arrow(-1, 0, () => node.parent),
        ArrowRight: arrow(1, 0, () => node.children[0]),
        ArrowUp: arrow(0, -1, () => sibling(-1) ?? this.shown.findLast((other) => other.y < node.y)),
        ArrowDown: arrow(0, 1, () => sibling(1) ?? this.shown.find((other) => other.y > node.y)),
        Enter: () => node && this.#toggle(node),
        "+": () => this.zoom(1.25),
        "=": () => this.zoom(1.25),
        "-": () => this.zoom(0.8),
        0: fit,
      }[event.key];
      if (!action || event.ctrlKey || event.metaKey || event.altKey) return;
      event.preventDefault();
      action();
    };
  }

  #choose(node) {
    if (!node) return;
    this.select(node.key);
    this.onselect(node.key);
  }

  #toggle(node) {
    this.fold(node.key, !node.folded);
    this.onfold(node.key, node.folded);
  }

  #lineage(node) {
    return node ? [node, ...this.#lineage(node.parent)] : [];
  }

  #draw(tag, attributes) {
    const element = document.createElementNS(this.svg.namespaceURI, tag);
    for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
    return element;
  }
}
